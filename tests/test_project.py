"""The manual's snippets, the main job and the order of the layers."""

import ast
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = [
    {"_jit", "_bundle", "_lanes"},
    {"_records", "datasets"},
    {"_model", "kernels"},
    {"_estimation"},
    {"_sklearn", "_base", "_neurofuzzy", "_mlp", "_embedding", "_scalers", "_foreign"},
    {"_narx"},
    {"_storage", "_view"},
]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text("utf-8")], ids=lambda p: p.name
)
def test_the_snippets_run(page):
    printed = runpy.run_path(ROOT / "docs" / "snippets.py")["run"](page)
    plt.close("all")
    assert len(printed) == page.read_text("utf-8").count("```python")


def test_the_main_job_beats_its_peers(capsys):
    runpy.run_module("skfuzzyrec", run_name="__main__")
    rows = [row.split() for row in capsys.readouterr().out.splitlines()[5:]]
    assert [row[0] for row in rows[::2]] == ["SVRNeuroFuzzyRegressor", "SVR", "the"]
    one_step, free_run = ([float(row[column]) for row in rows[:4]] for column in (1, 3))
    assert max(one_step[:2]) < 1.03 * float(rows[4][2]) < min(one_step[2:])
    assert max(free_run[:2]) < 0.5 * min(free_run[2:])


def test_imports_point_down():
    def layer(name):
        return next((i for i, names in enumerate(LAYERS) if name in names), len(LAYERS))

    for path in (ROOT / "skfuzzyrec").rglob("*.py"):
        parts = path.relative_to(ROOT / "skfuzzyrec").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts) and node.module:
                assert layer(node.module.split(".")[0]) <= layer(parts[0]), (path, node.module)
