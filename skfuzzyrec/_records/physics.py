"""What the user knows of the plant: the signs of its gains, its bounds and its integrators."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .record import Record
from .schema import Schema


class Physics(NamedTuple):
    """Known physics, by the positions of the outputs and the inputs."""

    signs: Floats  # (n_outputs, n_inputs): of each steady-state gain; zero where it is free
    limits: Floats  # (n_outputs, 2) in y's units; without rows if no output has a bound
    integrating: Ints

    @classmethod
    def of(
        cls, schema: Schema, record: Record, monotonic_cst: Any, bounds: Any, integrating: Any
    ) -> Physics:
        """Read the parameters of `NARXRegressor`."""
        if any(own is not None for own in (monotonic_cst, bounds, integrating)):
            schema.check_feedback()
        keys: Any = [] if integrating is None else np.ravel(np.array(integrating, dtype=object))
        sums = [_place(schema, schema.outputs, key, "integrating") for key in keys]
        Y = (
            schema.in_target_units(record.signals)[:, schema.outputs]
            if bounds
            else np.zeros((0, 0))
        )
        limits = _limits(schema, bounds or {}, Y)
        return cls(_signs(schema, monotonic_cst), limits, np.unique(sums).astype(np.int64))


def _place(schema: Schema, signals: Ints, key: Any, parameter: str) -> int:
    """Return which of some signals a column's name or position stands for."""
    labels, columns = [schema.labels[s] for s in signals], schema.column_labels
    label = key
    if (
        key not in columns
        and isinstance(key, Integral)
        and -len(columns) <= int(key) < len(columns)
    ):
        label = columns[int(key)]
    if isinstance(key, bool) or label not in labels:
        role = "outputs" if signals is schema.outputs else "numeric inputs"
        raise ValueError(f"{parameter} names {key!r}, but the {role} are {labels}.")
    return labels.index(label)


def _signs(schema: Schema, spec: Any) -> Floats:
    signs = np.zeros((len(schema.outputs), len(schema.inputs)))
    if spec is not None and not isinstance(spec, Mapping):
        if len(spec) != len(schema.column_labels):
            raise ValueError(
                f"monotonic_cst has {len(spec)} values, but X has {len(schema.column_labels)} "
                "columns. Give one for each, or a dict by column."
            )
        spec = {label: sign for label, sign in zip(schema.column_labels, spec, strict=True) if sign}
    for key, own in (spec or {}).items():
        i = _place(schema, schema.inputs, key, "monotonic_cst")
        outputs = [schema.labels[s] for s in schema.outputs]
        for output, sign in (
            own if isinstance(own, Mapping) else dict.fromkeys(outputs, own)
        ).items():
            if sign not in (-1, 0, 1):
                raise ValueError(f"monotonic_cst takes 1, -1 or 0 for {key!r}; got {sign!r}.")
            signs[_place(schema, schema.outputs, output, "monotonic_cst"), i] = sign
    return signs


def _limits(schema: Schema, spec: Mapping[Any, Any], Y: Floats) -> Floats:
    limits = np.tile([-np.inf, np.inf], (len(schema.outputs) * bool(spec), 1))
    for key, pair in spec.items():
        o = _place(schema, schema.outputs, key, "bounds")
        if np.shape(pair) == (2,):
            limits[o] = [
                own if end is None else end for end, own in zip(pair, limits[o], strict=True)
            ]
        low, high = limits[o]
        if np.shape(pair) != (2,) or not low < high:
            raise ValueError(
                f"bounds takes (low, high) for {key!r}, with None for no bound; got {pair!r}."
            )
        if 2 * np.count_nonzero((Y[:, o] < low) | (Y[:, o] > high)) > np.isfinite(Y[:, o]).sum():
            raise ValueError(
                f"Most of {key!r} lies outside its bounds {pair!r}. Give them in y's units."
            )
    return limits
