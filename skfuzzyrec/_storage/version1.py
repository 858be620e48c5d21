"""Reading format version 1, whose names are those of release 0.1's private fields.

Nothing here is checked: `load` writes the result in today's format, and reads that.
"""

from typing import Any

import numpy as np

from .._estimation.one_step.online import Learner
from .._jit import Floats
from .._model.member import Member
from .._model.model import Model
from .._model.networks.frame import Frame
from .._model.networks.perceptron import Perceptron
from .._model.networks.rules import Rules
from .._model.noise import Noise
from .._model.predictor import Predictor, Wiring
from .._records.clock import Clock
from .._records.endings import Ending, Endings
from .._records.fill import Moments
from .._records.lags import Lags
from .._records.links import Links
from .._records.record import History
from .._records.schema import Schema
from .._records.tables import default_names
from .._scalers import fold, scaling_of, steps_of
from .estimators import CLASSES
from .values import Section, decode

# Each part's class today, and the fields that version 1 has for its first fields, in order.
_PARTS: dict[str, tuple[Any, str]] = {
    "Clock": (Clock, "kind step weekdays first last ends_on_friday calendar"),
    "Frame": (Frame, "center mixing y_center y_scale"),
    "Lags": (Lags, "signal lag"),
    "Learner": (Learner, "first_rates rates trend slope_rates min_slopes running"),
    "Links": (Links, "targets shifts"),
    "Moments": (Moments, "mean covariance"),
    "Noise": (Noise, "order degree n_knots reach theta origin"),
    "Perceptron": (Perceptron, "frame theta n_linear sizes slopes amplitude squashed"),
    "Rules": (Rules, "frame theta n_linear n_rules"),
}
_SCHEMA = "columns labels outputs lags group time clock library n_columns units flat copies"


def read_version_1(data: Any) -> Any:
    """Return the estimator of a version 1 body."""
    return decode(data, _build)


def _build(kind: str, items: list[Section]) -> Any:
    if kind == "Layout":
        return items[0]
    if kind in _PARTS:
        part, fields = _PARTS[kind]
        return part(*(items[0][name] for name in fields.split()))
    if kind not in CLASSES:
        raise ValueError(f"it names the unknown type {kind!r}")
    parameters, fitted = items
    if layout := fitted.pop("_layout_", None):
        schema, history = _schema(layout, fitted), History(layout["history"])
        fitted["_schema_"], fitted["_endings_"] = schema, _endings(schema, history)
        if kind == "NARXRegressor":
            fitted["_model_"] = _model(fitted, history.signals)
    estimator = CLASSES[kind](**parameters)
    vars(estimator).update(fitted)
    return estimator


def _schema(layout: Section, fitted: Section) -> Schema:
    """Return the schema. Version 1 knew no limit to the leap at a join, nor the record's length."""
    labels = list(fitted.get("feature_names_in_", default_names(layout["n_columns"])))
    for column, label in zip(layout["columns"], layout["labels"], strict=True):
        labels[column] = label
    schema = Schema(
        *(layout[name] for name in _SCHEMA.split()),
        labels,
        {},
        np.full((2, len(layout["columns"])), np.inf),
        0,
    )  # type: ignore[call-arg,arg-type]
    return schema._replace(
        clock=schema.clock._replace(weak=schema.clock.kind == "integer" and schema.time == "auto")
    )


def _endings(schema: Schema, history: History) -> Endings:
    """Return the one ending that version 1 kept: the last experiment's."""
    name = schema.clock.last[0]
    return {name: Ending(() if name == "[]" else (name.strip("[]'"),), schema.clock, history)}


def _model(fitted: Section, signals: Floats) -> Model:
    """Return a NARXRegressor's model, with its last errors as the noise state."""
    schema = fitted["_schema_"]
    net, noise, _ = fold(steps_of(fitted["estimator_"]), scaling_of([], len(schema.lags.lag)))
    n_outputs = len(net.frame.y_scale)
    predictor = Predictor.of(net, Wiring.of(n_outputs, schema.wired(schema.lags)), n_outputs, noise)
    history = History(signals)
    first = min(max(schema.lags.longest, predictor.noise.order), len(signals))
    if schema.units is not None and first >= schema.lags.longest:
        errors = np.vstack(
            [np.zeros((predictor.noise.order, n_outputs)), fitted["_last_errors_"][:first]]
        )
        state = predictor.blank_states(1)[0]
        state[predictor.n_plant :] = errors[::-1][: predictor.noise.order].T.ravel()
        history = History(signals, (state,), first)
    return Model.of_lags(
        schema, Member(schema.lags, fitted["_moments_"], predictor), _endings(schema, history)
    )
