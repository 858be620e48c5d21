"""The public plant records, from a folder of CSV files, and the error that they are scored by.

A file has input columns `u` or `u1`..., output columns `y` or `y1`..., `split` (0 for
training, 1 for test) and `segment` (one number for each contiguous run).
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


class Plant(NamedTuple):
    """A record's lags, the rows that scoring skips, and the reporting unit."""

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


# The records with expert lags.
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
# No expert lags are known for these records, so the peers start from lags 0 to 3.
_SKIPS = {
    "batch_dryer": 20,
    "cd_player_arm": 50,
    "daisy_ball_beam": 10,
    "daisy_robot_arm": 10,
    "evaporator": 50,
    "greenhouse": 50,
    "heated_building": 20,
    "heating_lamp": 20,
    "industrial_dryer": 20,
    "mr_damper": 10,
    "race_car": 50,
    "solar_house": 50,
    "steering_mirror": 50,
    "tclab_mimo": 20,
    "battery": 50,
    "building_flexhouse": 50,
    "debutanizer": 50,
    "electricity_load": 50,
    "f16": 50,
    "gasoline_engine": 50,
    "glass_furnace": 20,
    "groundwater_nl": 50,
    "hoop_motor": 50,
    "leaf_river": 50,
    "tclab_siso": 50,
    "winding": 50,
}
RECORDS = dict(sorted((PLANTS | {name: Plant(3, 4, 0, n) for name, n in _SKIPS.items()}).items()))
RESULTS = Path(__file__).parents[1] / "docs" / "results"
DIVERGED = 1e3  # an error of this many times the output's spread counts as a divergence


def load(name: str, folder: Path) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """Return the training record, with its `segment` column, and each test segment."""
    table = pd.read_csv(folder / f"{name}.csv")
    train, test = (table[table.split == split].drop(columns="split") for split in (0, 1))
    return train, [run.reset_index(drop=True) for _, run in test.groupby("segment")]


def plant_of(name: str, folder: Path) -> Plant:
    """Return what is known of a record: here, or else in its folder's scores.csv."""
    if name in RECORDS:
        return RECORDS[name]
    return Plant(3, 4, 0, int(pd.read_csv(folder / "scores.csv", index_col="record").skip[name]))


def inputs(record: pd.DataFrame) -> list[str]:
    """Return the names of the input columns."""
    return [name for name in record if name.startswith("u")]


def outputs(record: pd.DataFrame) -> list[str]:
    """Return the names of the output columns."""
    return [name for name in record if name.startswith("y")]


def rmse(simulated: ArrayLike, measured: ArrayLike, skip: int = 0) -> float:
    """Return the geometric mean of the outputs' errors; infinite if the simulation diverged.

    The first `skip` rows and the missing measurements are left out.
    """
    simulated, measured = (np.asarray(a, float).reshape(len(a), -1) for a in (simulated, measured))
    with np.errstate(all="ignore"):
        squares = (simulated - measured)[skip:] ** 2
        errors = np.sqrt(squares.mean(axis=0, where=~np.isnan(measured[skip:])))
    bounded = errors < DIVERGED * np.nanstd(measured, axis=0)
    return geometric_mean(errors) if bounded.all() else np.inf


def geometric_mean(values: ArrayLike) -> float:
    """Return the geometric mean."""
    return float(np.exp(np.mean(np.log(values))))


def cell(value: object) -> str:
    """Return a table's text for a value: three digits of a number, and nothing for NaN."""
    if not isinstance(value, float):
        return str(value)
    if np.isnan(value):
        return ""
    return "diverged" if value == np.inf else f"{float(f'{value:.3g}'):,g}"


def markdown(rows: list[dict[str, object]]) -> str:
    """Return the rows as a Markdown table."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([cell(row.get(n, "")) for n in names] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def publish(name: str, rows: list[dict[str, object]]) -> None:
    """Print a table, and write it where the manual includes it."""
    path = RESULTS / f"{name}.md"
    path.parent.mkdir(exist_ok=True)
    path.write_text(markdown(rows), encoding="utf-8")
    print(markdown(rows))
