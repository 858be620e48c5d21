"""Run a page's Python snippets. As a script, redraw the manual's pictures and outputs."""

import contextlib
import io
import re
import shutil
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).resolve().parent


def run(page: Path) -> list[str]:
    """Run the snippets in order in a scratch folder, and return what each one printed."""
    np.random.seed(0)  # for the snippets that pass no random_state
    printed, names = [], {"__name__": "snippet"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copy(DOCS / "tank.csv", folder)
        for code in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(code, str(page), "exec"), names)
            printed.append(output.getvalue())
    return printed


if __name__ == "__main__":
    for name in "tutorial", "using", "control":
        for i, text in enumerate(filter(None, run(DOCS / f"{name}.md")), 1):
            (DOCS / "results" / f"{name}-{i}.txt").write_text(text, encoding="utf-8")
        for i in plt.get_fignums():
            plt.figure(i).savefig(DOCS / "images" / f"{name}-{i}.png", dpi=85)
        plt.close("all")
