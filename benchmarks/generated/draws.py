"""One member of the population: a plant, a training record, and fresh records to judge by."""

from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from . import signals
from .plants import (
    DYNAMICS,
    NEED_TWO_INPUTS,
    NONLINEARITIES,
    SHAPES,
    Plant,
    draw_plant,
    log_uniform,
    pick,
)

LOOPS = {"open": 14, "large moves": 2.5, "small moves": 1.5, "no moves": 0.5, "part manual": 1}
EXTRAS = {"none": 9, "idle": 5, "inner variable": 1.5, "second sensor": 1.5, "computed": 2}
SIZES = {(40, 200): 0.6, (300, 2000): 8, (2000, 6000): 1.2, (6000, 20_000): 0.2}
WARM_UP = 80  # rows of a test whose outputs may be read: more than any dead time
_TEST_ROWS = 600
_STEP_AT = WARM_UP + 5
_STILL = 0.01  # an output that moves less has stayed in a dead zone, and shows nothing


class Draw(NamedTuple):
    """A plant's records. Outputs are y1..., true inputs u1..., and `run` names the experiment."""

    axes: dict[str, object]
    train: pd.DataFrame
    told: pd.DataFrame  # the true inputs and the outputs, with NaN for every fault
    dead_times: dict[str, int]
    test: pd.DataFrame  # in open loop; after the warm-up its outputs are without noise
    rest: pd.DataFrame  # constant inputs, without noise
    stepped: pd.DataFrame  # the same with a step in u1
    is_identifiable: bool

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs."""
        return [name for name in self.train if name.startswith("y")]


def draw(seed: int, **fixed: object) -> Draw:
    """Return the member with this seed. Any axis can be fixed by name."""
    rng = np.random.default_rng([seed, 2027])
    axes = _axes(rng, fixed)
    length = axes["rows"] // axes["runs"]
    slowest = float(np.clip(length / 15, 2, 60))
    longest = int(min(pick(rng, {2: 5, 12: 3, 50: 1.5}), length // 10))
    longest = 1 if axes["dynamics"] == "unstable" else max(longest, 1)
    benches = (_Bench(rng, axes, draw_plant(rng, axes, slowest, longest)) for _ in count())
    bench = next(own for own in benches if own.size.min() > _STILL)
    axes["dead time"] = max(map(bench.plant.dead_time, range(axes["inputs"])))

    runs = [bench.experiment(length) for _ in range(axes["runs"])]
    train = pd.concat([run.assign(run=i) for i, run in enumerate(runs)], ignore_index=True)
    records = [train, bench.test(train), *bench.step_test(train)]
    scale = {name: log_uniform(rng, 0.01, 100) for name in train if name != "run"}
    offset = {name: rng.choice([0, 5, 50]) * own for name, own in scale.items()}
    if "set point" in scale:
        scale["set point"], offset["set point"] = scale["y1"], offset["y1"]
    for record in records:
        for name in scale:
            record[name] = record[name] * scale[name] + offset[name]
    if axes["extra"] == "computed":  # the other records hold it still, so a leak shows as an error
        train["computed"] = signals.COMPUTED[pick(rng, dict.fromkeys(signals.COMPUTED, 1))](
            train.y1, train.u1
        )
        records[1:] = [own.assign(computed=train.computed.mean()) for own in records[1:]]

    outputs = [f"y{o + 1}" for o in range(axes["outputs"])]
    dead_times = {f"u{i + 1}": bench.plant.dead_time(i) for i in range(axes["inputs"])}
    train, marked = signals.with_faults(rng, axes["fault"], train, outputs)
    tests = [record.assign(run=0)[train.columns] for record in records[1:]]
    is_identifiable = axes["loop"] != "no moves" and axes["together"] != "wholly"
    told = marked[[*dead_times, *outputs, "run"]]
    return Draw(axes, train, told, dead_times, *tests, is_identifiable)


def _axes(rng: Generator, fixed: dict) -> dict:
    """Draw every axis by itself, then mend the combinations that make no sense."""
    axes = {
        "dynamics": pick(rng, DYNAMICS),
        "nonlinearity": pick(rng, NONLINEARITIES),
        "shape": pick(rng, dict.fromkeys(SHAPES, 1)),
        "inputs": pick(rng, {1: 9, 2: 6, 3: 3, 5: 1.2, 10: 0.5, 20: 0.3}),
        "outputs": pick(rng, {1: 17, 2: 2, 4: 0.7, 8: 0.3}),
        "extra": pick(rng, EXTRAS),
        "excitation": pick(rng, signals.EXCITATIONS),
        "together": pick(rng, {"no": 17, "largely": 2.5, "wholly": 0.5}),
        "loop": pick(rng, LOOPS),
        "noise": pick(rng, signals.NOISES),
        "noise level": pick(rng, {0.0: 0.5, 0.01: 2.5, 0.03: 3, 0.1: 3, 0.3: 1.5}),
        "fault": pick(rng, signals.FAULTS),
        "rows": int(log_uniform(rng, *pick(rng, SIZES))),
        "runs": pick(rng, {1: 8, 3: 1, 8: 0.5}),
        "valve": pick(rng.spawn(1)[0], {"exact": 4, "dithered": 1, "rounded": 1}),
    } | fixed
    if axes["dynamics"] == "unstable":
        axes |= {"loop": "large moves", "nonlinearity": "none", "outputs": 1, "inputs": 1}
    if axes["dynamics"] == "equations":
        axes["nonlinearity"] = "physical"
    if axes["dynamics"] == "integrator" and axes["nonlinearity"] != "none":
        axes |= {"nonlinearity": "before", "shape": "saturating"}
    if axes["loop"] != "open":  # a controller needs a gain of one sign
        if axes["nonlinearity"] in ("product", "mode", "reset"):
            axes["nonlinearity"] = "ratio"
        if axes["shape"] in ("even", "rectifying"):
            axes["shape"] = "curved"
        axes |= {"together": "no", "excitation": "steps", "rows": max(axes["rows"], 400)}
    if axes["nonlinearity"] in NEED_TWO_INPUTS:
        axes["inputs"] = max(axes["inputs"], 2)
    if axes["inputs"] == 1:
        axes["together"] = "no"
    if axes["excitation"] == "batches":
        axes["runs"] = 8
    axes["rows"] = max(axes["rows"], 40 * axes["inputs"], 150 * (axes["fault"] == "sparse"))
    axes["runs"] = max(min(axes["runs"], axes["rows"] // 100), 1)
    if axes["nonlinearity"] not in ("before", "after", "between"):
        axes["shape"] = "saturating"
    return axes


class _Bench:
    """Runs experiments on a plant, with the sensors and the controller that the axes ask for."""

    def __init__(self, rng: Generator, axes: dict, plant: Plant) -> None:
        self.rng, self.axes, self.plant = rng, axes, plant
        self.tau, self.delay = plant.responses[0].time_constant, plant.dead_time(0)
        self.length = axes["rows"] // axes["runs"]
        self.hold = float(np.clip(self.tau * log_uniform(rng, 0.5, 3), 3, self.length / 10))
        self.pole = rng.choice([0.8, 0.95, 0.98])
        self.idle = rng.choice(["noise", "walk", "periodic", "like an input"], rng.integers(1, 5))
        self.sensed = rng.choice(["u1", "y1"])
        self.is_stable = axes["dynamics"] not in ("integrator", "unstable")
        self.size = np.full(axes["outputs"], 0.5)  # each output's usual deviation
        if axes["dynamics"] != "unstable" and (self.is_stable or axes["loop"] == "open"):
            self.size = plant.run(self._inputs(min(self.length, 2000)))[0].std(axis=0) + 1e-3

    def experiment(self, n: int) -> pd.DataFrame:
        """Return a training run. One of a stable plant starts from wherever that had got to."""
        lead = WARM_UP * (self.is_stable and self.axes["excitation"] != "batches")
        U, errors = self._inputs(lead + n), self._errors(lead + n, self.axes["noise"])
        if self.axes["loop"] == "open":
            return self._measured(U, *self.plant.run(U), errors)[lead:]
        load = self.rng.choice([0, 0.1, 0.3, 0.6]) * self.size[0]
        errors[:, 0] += load * signals.coloured(self.rng, lead + n, 0.98)
        Y, inner, aims = self._controlled(U, errors[:, 0])
        record = self._measured(U, Y, inner, errors)
        return (record.assign(**{"set point": aims}) if self.pole < 0.9 else record)[lead:]

    def test(self, train: pd.DataFrame) -> pd.DataFrame:
        """Return a fresh open-loop run, over a range that is up to a fifth wider."""
        n = self.length if self.axes["excitation"] == "batches" else _TEST_ROWS
        U = self._inputs(max(n, 2 * WARM_UP), apart=True) * self.rng.uniform(1, 1.2)
        if self.axes["loop"] != "open":
            U[:, 0] = train.u1.mean() * self.is_stable + 1.5 * train.u1.std() * U[:, 0]
        if self.axes["dynamics"] == "unstable":  # it can be run free for a short while only
            U = U[: WARM_UP + int(self.tau) + 10]
            U[:WARM_UP] = 0
        errors = self._errors(len(U), "white")
        errors[WARM_UP:] = 0
        return self._like(train, self._measured(U, *self.plant.run(U), errors))

    def step_test(self, train: pd.DataFrame) -> list[pd.DataFrame]:
        """Return runs at the mean inputs, without and with a step in the first."""
        lead = int(8 * self.tau) * self.is_stable
        n = lead + _STEP_AT + self.delay + int(self.tau * (4 if self.is_stable else 1)) + 5
        mean = train.filter(regex=r"^u\d").mean().to_numpy() * self.is_stable
        records = []
        for size in 0, train.u1.std():
            U = np.tile(mean, (n, 1))
            U[lead + _STEP_AT :, 0] += size
            record = self._measured(U, *self.plant.run(U), 0, blur=0)[lead:]
            records.append(self._like(train, record).reset_index(drop=True))
        return records

    def _like(self, train: pd.DataFrame, record: pd.DataFrame) -> pd.DataFrame:
        """Hold the columns that a record lacks at their training means."""
        return record.assign(**{name: train[name].mean() for name in train if name not in record})

    def _inputs(self, n: int, apart: bool = False) -> np.ndarray:
        kind = self.axes["excitation"]
        kinds = [kind if i < 2 else "steps" for i in range(self.plant.n_inputs)]
        U = np.column_stack([signals.excitation(self.rng, own, n, self.hold) for own in kinds])
        if self.axes["together"] != "no" and not apart:
            own = 0.4 if self.axes["together"] == "largely" else 0.0
            U[:, 1] = np.sqrt(1 - own**2) * U[:, 0] + own * U[:, 1]
        return U

    def _errors(self, n: int, kind: str) -> np.ndarray:
        columns = [signals.noise(self.rng, kind, n, self.pole) for _ in self.size]
        return self.axes["noise level"] * self.size * np.column_stack(columns)

    def _measured(
        self, U: np.ndarray, Y: np.ndarray, inner: np.ndarray, errors: np.ndarray, blur: float = 1
    ) -> pd.DataFrame:
        """Return the tags. Without `blur`, the extra ones have no noise or life of their own."""
        rng, n, extra, measured = self.rng, len(U), self.axes["extra"], Y + errors
        if self.axes["noise"] == "quantised" and self.axes["noise level"]:
            unit = 3 * self.axes["noise level"] * self.size
            rounded = unit * np.round((Y + errors / 4) / unit)
            measured = np.where(errors == 0, Y, rounded)
        tags = {f"u{i + 1}": u for i, u in enumerate(U.T)}
        if extra == "inner variable":
            tags["inner"] = inner + blur * 0.02 * rng.normal(size=n)
        elif extra == "second sensor":
            source, size = (U[:, 0], 0.5) if self.sensed == "u1" else (Y[:, 0], self.size[0])
            tags["second"] = source + blur * 0.15 * size * rng.normal(size=n)
        for i, kind in enumerate(self.idle if extra == "idle" and blur else ()):
            tags[f"idle{i + 1}"] = signals.idle_tag(rng, kind, n, U[:, 0])
        return pd.DataFrame(tags | {f"y{o + 1}": y for o, y in enumerate(measured.T)})

    def _controlled(self, U: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, ...]:
        """Run a P or PI loop from y1 to u1, detuned until it holds. This overwrites u1."""
        rng, n, loop = self.rng, len(U), self.axes["loop"]
        probe = np.zeros((self.delay + int(3 * self.tau) + 2, self.plant.n_inputs))
        probe[1:, 0] = 0.5
        response = self.plant.run(probe)[0][:, 0] - self.plant.run(0 * probe)[0][:, 0]
        gain = 2 * response[-1]
        size = {"small moves": 0.3, "no moves": 0.0}.get(loop, 1.0) * 1.5 * self.size[0]
        aims = size * signals.steps(rng, n, min(6 * (self.tau + self.delay), n / 6))
        manual = (np.arange(n) < 0.4 * n)[:: rng.choice([-1, 1])] & (loop == "part manual")
        moves, valve = U[:, 0].copy(), self.axes["valve"]
        dither = 0.1 * (valve == "dithered") * rng.spawn(1)[0].normal(size=n)
        proportional = rng.uniform(0.5, 1.5) * self.tau / (self.tau + 2 * self.delay) / gain
        integral = proportional / self.tau * (rng.uniform() < 0.8) / (1 if self.is_stable else 8)
        if self.axes["dynamics"] == "unstable":
            proportional, integral = 4.0, 0.2 / (self.tau + 10)
        for detuning in 0.5 ** np.arange(6):
            total = [0.0]

            def control(k: int, y: float, detuning: float = detuning, total: list = total) -> float:
                error = detuning * (aims[k] - y - errors[k])
                total[0] = moves[k] if manual[k] else np.clip(total[0] + integral * error, -2, 2)
                return moves[k] if manual[k] else proportional * error + total[0] + dither[k]

            U[:, 0] = 0
            with np.errstate(all="ignore"):
                Y, inner = self.plant.run(U, control)
            if np.abs(Y[:, 0]).max() < 8 * self.size[0] or self.axes["dynamics"] == "unstable":
                break
        if valve == "rounded":  # in the log alone
            U[:, 0] = U[:, 0].round(3)
        return Y, inner, aims
