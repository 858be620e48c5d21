"""A dynamic model as a few rules on its inputs, whose conclusions are process models."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._jit import Floats
from ._local_models import LocalModels, fit_local_models
from ._model.model import Model
from ._model.results import reported
from ._model.simulation import simulate
from ._process_model import ProcessModel, described
from ._records.parsing import with_blank_signals
from ._records.record import Record
from ._regimes import in_words, responses_along

_SLIGHT = 0.02  # of the output's deviation: an input that does less is left to the table


class Rule(NamedTuple):
    """Where the inputs lie in some ranges, an output follows a low-order model of each.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.inspection import extract_rules
    >>> u = np.random.default_rng(0).normal(size=100)
    >>> X = np.c_[u, lfilter([0, 0.2], [1, -0.9], u)]
    >>> (rule,) = extract_rules(NARXRegressor().fit(X, X[:, 1])).rules
    >>> round(rule.responses["x0"].gain, 3)
    2.0
    """

    output: str
    """The output's name."""
    conditions: dict[str, tuple[float, float]]
    """The range ``(low, high)`` of up to three inputs."""
    share: float
    """The part of the record in those ranges."""
    center: dict[str, float]
    """The inputs' medians there."""
    level: float
    """The steady output at the centre; for an integrator, its rate of change."""
    responses: dict[str, ProcessModel]
    """How the output answers each input's move from the centre."""


@dataclass(frozen=True)
class PlantRules:
    """A dynamic model as at most seven rules for each output. ``print`` gives them as text.

    Attributes
    ----------
    rules : list of Rule
        Those of each output in turn, in the order of their ranges.
    distances : dict
        For each output, the root mean square distance of the rules' free run from the model's,
        over the output's standard deviation. It is infinite if the model's run diverges.
    time_unit : str
        "s" if the record has dates, "samples" if it has no times, and otherwise "time units".

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.inspection import extract_rules
    >>> u = np.random.default_rng(0).normal(size=100)
    >>> X = np.c_[u, lfilter([0, 0.2], [1, -0.9], u)]
    >>> rules = extract_rules(NARXRegressor().fit(X, X[:, 1]))
    >>> rules.simulate([[0, np.nan], [1, np.nan], [1, np.nan], [1, np.nan]]).round(2) + 0
    array([0.  , 0.  , 0.2 , 0.38])
    """

    rules: list[Rule]
    distances: dict[str, float]
    time_unit: str
    _model: Model = field(repr=False)
    _outputs: list[LocalModels] = field(repr=False)

    def simulate(self, X: ArrayLike) -> Any:
        """Run the rules on a record's inputs.

        Each run starts at rest under its first inputs, and an integrator at its first measured
        output. A missing input keeps its last value.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_columns)
            A record with the training record's columns. The outputs may be NaN or left out.

        Returns
        -------
        ndarray, Series or DataFrame of shape (n_samples,) or (n_samples, n_outputs)
        """
        model, schema = self._model, self._model.schema
        table, record, _ = model.read(with_blank_signals(schema, X))
        firsts, inputs = model.first_known(record)[:, schema.outputs], _inputs_of(model, record)
        runs = [own.run(inputs, first) for own, first in zip(self._outputs, firsts.T, strict=True)]
        simulated = model.limited(record.restored(np.column_stack(runs)))
        return reported(schema, simulated, table.library, table.index)

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each output, rule and input."""
        import pandas as pd

        rows = [
            {
                "output": rule.output,
                "rule": number,
                "input": name,
                "if": in_words(rule.conditions),
                "share": rule.share,
                "center": rule.center[name],
                "level": rule.level,
                **response._asdict(),
                "overshoot": response.overshoot,
            }
            for output in self.distances
            for number, rule in enumerate(self._rules_of(output), 1)
            for name, response in rule.responses.items()
        ]
        return pd.DataFrame(rows).astype({"damping": float}).set_index(["output", "rule", "input"])

    def __str__(self) -> str:
        lines, model = [], self._model
        spread = model.usual_signals()[1][model.schema.used_inputs]
        for (output, distance), deviation in zip(self.distances.items(), model.spread, strict=True):
            for number, rule in enumerate(self._rules_of(output), 1):
                lines.append(f"Rule {number} for {output} ({rule.share:.0%} of the data)")
                lines += [f"    IF {in_words(rule.conditions)}"] * bool(rule.conditions)
                lines += self._conclusion(rule, _SLIGHT * deviation / spread)
            lines.append(
                f"Running free, the rules miss the model's {output} by {distance:.0%} of its "
                "standard deviation."
                if distance < np.inf
                else f"The model's {output} diverges in a free run, so the rules do not follow it."
            )
        return "\n".join(lines)

    def _rules_of(self, output: str) -> list[Rule]:
        return [rule for rule in self.rules if rule.output == output]

    def _conclusion(self, rule: Rule, slight_gains: Floats) -> list[str]:
        responses, unit = rule.responses, self.time_unit
        if any(np.isnan(own.gain) for own in responses.values()):
            return [f"  THEN {rule.output} is unstable"]
        each = f"per {unit.removesuffix('s') or unit}"
        if any(own.integrates for own in responses.values()):
            lines = [f"  THEN {rule.output} changes by {rule.level:.3g} {each}"]
        else:
            lines = [f"  THEN {rule.output} settles near {rule.level:.4g}"]
        for (name, own), slight in zip(responses.items(), slight_gains, strict=True):
            if own.integrates or abs(own.gain) * (1 + own.overshoot) > slight:
                gain = f"gain {own.gain:.3g} {rule.output} per {name}" + f" {each}" * own.integrates
                lines.append(
                    f"       {name} from {rule.center[name]:.4g}: {gain}, {described(own, unit)}"
                )
        return lines


def plant_rules(model: Model, record: Record) -> PlantRules:
    """Return the rules of a model where a record shows it operating."""
    found, inputs = responses_along(model, record), _inputs_of(model, record)
    simulated = simulate(model, inputs, warm_up=0)
    distances, outputs = zip(
        *(fit_local_models(model, found, o, inputs, run) for o, run in enumerate(simulated.T)),
        strict=True,
    )
    schema, clock = model.schema, model.schema.clock
    names = [str(schema.labels[s]) for s in schema.outputs]
    rules = [
        _rule(model, name, own, r)
        for name, own in zip(names, outputs, strict=True)
        for r in range(len(own.regimes))
    ]
    distances_by_name = dict(zip(names, distances, strict=True))
    return PlantRules(rules, distances_by_name, clock.unit, model, list(outputs))


def _rule(model: Model, output: str, own: LocalModels, r: int) -> Rule:
    """Return one rule in the user's names and unit of time."""
    names, period = [str(label) for label in model.schema.labels], model.schema.clock.period
    regime, responses = own.regimes[r], own.responses[r]
    sums = np.array([response.integrates for response in responses])
    level = own.levels[r, sums].sum() / period if sums.any() else own.mean + own.levels[r].sum()
    return Rule(
        output,
        {names[s]: span for s, span in regime.box.items()},
        len(regime.points) / sum(len(other.points) for other in own.regimes),
        {names[s]: float(regime.center[s]) for s in own.inputs},
        float(level),
        {names[s]: responses[i].in_time_units(period) for i, s in enumerate(own.inputs)},
    )


def _inputs_of(model: Model, record: Record) -> Record:
    """Return a record's runs without their outputs, and with every missing input filled in."""
    signals = record.holding(model.schema.inputs).signals
    signals = np.where(np.isnan(signals), record.for_rows(model.first_known(record)), signals)
    signals[:, model.schema.outputs] = np.nan
    return Record(signals, record.starts)
