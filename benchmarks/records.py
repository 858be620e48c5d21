"""The public plant records, from a folder of CSV files or the nonlinear-benchmarks package.

A file has input columns `u` or `u1`..., output columns `y` or `y1`..., `split` (0 for
training, 1 for test) and `segment` (one number for each contiguous run).
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Plant(NamedTuple):
    """The lags that every model gets, the rows that scoring skips, and the reporting unit."""

    output_lags: int
    input_lags: int
    delay: int
    skip: int
    unit: str = ""
    factor: float = 1.0

    @property
    def lags(self) -> dict[str, int]:
        """The lag parameters."""
        return {"output_lags": self.output_lags, "input_lags": self.input_lags, "delay": self.delay}


PLANTS = {
    "cascaded_tanks": Plant(3, 3, 1, 50, "V"),
    "ced": Plant(5, 5, 1, 10, "ticks/s"),
    "gas_furnace": Plant(2, 3, 3, 10, "% CO2"),
    "hydraulic_actuator": Plant(4, 4, 1, 10),
    "daisy_hair_dryer": Plant(3, 5, 1, 10),
    "dc_motor_generator": Plant(3, 3, 1, 10),
    "emps": Plant(3, 3, 1, 20, "mm", 1e3),
    "silverbox": Plant(4, 4, 0, 50, "mV", 1e3),
    "wiener_hammerstein": Plant(8, 12, 0, 50, "mV", 1e3),
}
OFFICIAL = {
    "cascaded_tanks": "Cascaded_Tanks",
    "ced": "CED",
    "emps": "EMPS",
    "silverbox": "Silverbox",
    "wiener_hammerstein": "WienerHammerBenchMark",
}


def available(folder: Path | None) -> list[str]:
    """Return the names of the plants that can be loaded."""
    return [n for n in PLANTS if ((folder / f"{n}.csv").exists() if folder else n in OFFICIAL)]


def load(name: str, folder: Path | None) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """Return the training record, with its `segment` column, and each test segment."""
    table = pd.read_csv(folder / f"{name}.csv") if folder else _official(name)
    train, test = (table[table.split == split].drop(columns="split") for split in (0, 1))
    return train, [run.reset_index(drop=True) for _, run in test.groupby("segment")]


def _official(name: str) -> pd.DataFrame:
    import nonlinear_benchmarks

    splits = getattr(nonlinear_benchmarks, OFFICIAL[name])(always_return_tuples_of_datasets=True)
    runs = [(split, run) for split, own in enumerate(splits) for run in own[:2]]
    frames = [
        pd.DataFrame({"u": run.u, "y": run.y, "split": split, "segment": segment})
        for segment, (split, run) in enumerate(runs)
    ]
    return pd.concat(frames, ignore_index=True)


def rmse(simulated: np.ndarray, measured: np.ndarray, skip: int = 0) -> float:
    """Return the error after the skipped rows; infinite if the simulation diverged."""
    with np.errstate(all="ignore"):
        error = float(np.sqrt(np.mean((np.asarray(simulated) - np.asarray(measured))[skip:] ** 2)))
    return error if error < 1e3 * np.std(np.asarray(measured)) else np.inf


def markdown(rows: list[dict[str, object]]) -> str:
    """Return the rows as a Markdown table."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return "diverged" if value == np.inf else f"{float(f'{value:.3g}'):,g}"
        return str(value)

    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([cell(row.get(n, "")) for n in names] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def publish(name: str, rows: list[dict[str, object]]) -> None:
    """Print a table, and write it where the manual includes it."""
    path = Path(__file__).parents[1] / "docs" / "results" / f"{name}.md"
    path.parent.mkdir(exist_ok=True)
    path.write_text(markdown(rows), encoding="utf-8")
    print(markdown(rows))
