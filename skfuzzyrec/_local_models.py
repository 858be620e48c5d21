"""One output as a blend of a few local process models: fitting it to a model, and running it."""

from typing import NamedTuple

import numpy as np
from scipy import signal, special

from ._jit import Floats, Ints
from ._model.model import Model
from ._model.responses import Responses
from ._process_model import ProcessModel, simplest
from ._records.record import Record
from ._regimes import Regime, regimes_of, usual_units

_OVERLAP = 0.2  # of a premise's deviation: the scale on which one rule gives way to the next
_MINOR = 0.3  # of the largest response: the misfit of a smaller one is measured against this
_TIE = 0.03  # each level is tied to the steady state, as if by this share of the rows


class LocalModels(NamedTuple):
    """The rules of one output. Times are in samples, and the inputs are the model's used ones."""

    regimes: list[Regime]
    responses: list[list[ProcessModel]]  # of each rule, to each input
    # (n_rules, n_inputs): what each input's dynamics are given at the rule's centre. They add up to
    # the output's distance from its mean, or for an integrator to its rate of change.
    levels: Floats
    mean: float  # of the output
    inputs: Ints
    spread: Floats  # of all the signals
    # Whether the rules are blended before the dynamics, as a valve's curve is. Otherwise they are
    # blended after them, as a sensor's is, and the premises are lagged too.
    blends_first: bool = True

    @property
    def integrates(self) -> bool:
        """Whether any rule sums up an input."""
        return any(own.integrates for rule in self.responses for own in rule)

    def run(self, record: Record, first_outputs: Floats) -> Floats:
        """Return the output. Each run starts at rest, or an integrator at its first output."""
        return self.fixed_and_free(record, first_outputs) @ np.append(1, self.levels)

    def fixed_and_free(self, record: Record, first_outputs: Floats) -> Floats:
        """Return on each row the output if all levels were zero, then each level's factor."""
        runs = zip(record.starts, record.stops, strict=True)
        terms = np.vstack([self._terms(record.signals[start:stop]) for start, stop in runs])
        if self.integrates:
            terms -= record.for_rows(terms[record.starts])
        terms[:, 0] += record.for_rows(first_outputs) if self.integrates else self.mean
        return terms

    def _terms(self, signals: Floats) -> Floats:
        shares = self._memberships(signals if self.blends_first else self._lagged_premises(signals))
        fixed, free = np.zeros(len(signals)), np.empty((len(signals), *self.levels.shape))
        for r, i in np.ndindex(self.levels.shape):
            response, share, s = self.responses[r][i], shares[:, [r]], self.inputs[i]
            moved = np.nan_to_num(response.gain) * (signals[:, s] - self.regimes[r].center[s])
            drive = np.column_stack([moved, np.ones(len(moved))])
            if self.blends_first:
                effect = _lagged(response, share * drive)
            else:
                effect = share * _lagged(response, drive)
            fixed += effect[:, 0]
            free[:, r, i] = effect[:, 1]
        return np.column_stack([fixed, free.reshape(len(signals), -1)])

    def _lagged_premises(self, signals: Floats) -> Floats:
        """Return the signals, with each input lagged as in the rule where it does the most."""
        gains = np.nan_to_num([[abs(own.gain) for own in rule] for rule in self.responses])
        leaders = (gains * [[len(regime.points)] for regime in self.regimes]).argmax(axis=0)
        lagged = signals.copy()
        for i, s in enumerate(self.inputs):
            lagged[:, [s]] = _lagged(self.responses[leaders[i]][i], signals[:, [s]])
        return lagged

    def _memberships(self, signals: Floats) -> Floats:
        """Return each rule's share of each row."""
        logs = np.zeros((len(signals), len(self.regimes)))
        for log, regime in zip(logs.T, self.regimes, strict=True):
            for s, (low, high) in regime.box.items():
                inside = np.array([signals[:, s] - low, high - signals[:, s]])
                log += special.log_expit(inside / (_OVERLAP * self.spread[s])).sum(axis=0)
        return special.softmax(logs, axis=1)


def _lagged(response: ProcessModel, drive: Floats) -> Floats:
    """Pass columns through a model's dynamics, at unit gain and from rest."""
    impulses = np.diff(response._replace(gain=1.0).step(np.arange(len(drive))), prepend=0)
    rest = 0 * drive[0] if response.integrates else drive[0]
    return rest + signal.fftconvolve(drive - rest, impulses[:, None], axes=0)[: len(drive)]


def fit_local_models(
    model: Model, found: Responses, output: int, record: Record, simulated: Floats
) -> tuple[float, LocalModels]:
    """Return one output's rules, after their distance from the model's free run on a record.

    The conclusions' gains and dynamics are the model's own in each regime. Only the levels, and
    the place of the blend, are fitted to the run.
    """
    schema, units = model.schema, usual_units(model)[[output]]
    found = found._replace(steps=found.steps[:, :, [output]], gains=found.gains[:, [output]])
    regimes, mean = regimes_of(found, schema.used_inputs, units), float(model.center[output])
    responses = _process_models(regimes, units[0])
    settles = np.array([[not own.integrates for own in rule] for rule in responses])
    steady = np.array([[regime.center[schema.outputs[output]] - mean] for regime in regimes])
    levels = steady * settles / np.maximum(settles.sum(axis=1, keepdims=True), 1)
    rules = LocalModels(
        regimes, responses, levels, mean, schema.used_inputs, model.usual_signals()[1]
    )
    ways = (True, False) if len(regimes) > 1 and not rules.integrates else (True,)
    fits = [_levelled(rules._replace(blends_first=way), record, simulated) for way in ways]
    error, best = min(fits, key=lambda fit: fit[0])
    return error / float(model.spread[output]), best


def _process_models(regimes: list[Regime], units: Floats) -> list[list[ProcessModel]]:
    sizes = [np.sqrt(np.mean(own.steps**2, axis=0)) * units for own in regimes if own.is_stable]
    minor = _MINOR * np.max(sizes, initial=0) / (units + 1e-300)
    return [
        [
            simplest(own.steps[:, 0, i], own.gains[0, i], minor[i])
            if own.is_stable
            else ProcessModel(np.nan)
            for i in range(len(units))
        ]
        for own in regimes
    ]


def _levelled(rules: LocalModels, record: Record, simulated: Floats) -> tuple[float, LocalModels]:
    """Return the rules with the levels that come nearest to a free run, after their RMS error."""
    if not np.isfinite(simulated).all():
        return np.inf, rules
    terms = rules.fixed_and_free(record, simulated[record.starts])
    misses, free = simulated - terms @ np.append(1, rules.levels), terms[:, 1:]
    ridge = _TIE * len(free) * np.eye(rules.levels.size)
    change = np.linalg.solve(free.T @ free + ridge, free.T @ misses)
    rules = rules._replace(levels=rules.levels + change.reshape(rules.levels.shape))
    return float(np.sqrt(np.mean((misses - free @ change) ** 2))), rules
