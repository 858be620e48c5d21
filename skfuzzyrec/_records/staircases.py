"""Noticing an output that a historian repeats between its measurements."""

import warnings

import numpy as np
import scipy  # it loads `signal`, which is slow to import, on first use

from .._jit import Bools, Floats
from .schema import Schema

_MAX_ROWS = 20_000
_FEWEST_STEPS, _SHORTEST_HOLD = 20, 4  # fewer show no habit, and a shorter hold hardly misleads
_COARSE = 3.0  # a signal that moves by fewer of its smallest units is just rounded
_AT_REST = 0.25  # one value on this share of the rows is a limit, or a plant that is off
_ECHO = 0.3  # the share of its steps that follow an input's steps, if the plant is just quick


def warn_of_held_outputs(schema: Schema, signals: Floats) -> None:
    """Warn of each output that looks sampled and held: its dynamics would seem slower."""
    signals = signals[:_MAX_ROWS]
    for s in schema.outputs if len(schema.inputs) else ():
        if _is_held(signals[:, s], signals[:, schema.inputs]):
            message = (
                f"The output {schema.labels[s]!r} stands still between leaps, as a laboratory "
                "value does that is repeated until the next. If so, the model will lag the plant: "
                "mark the repeats as missing, as y.mask(y.diff() == 0) does, here and in later "
                "records. If the plant itself moves in steps, pass clean=False."
            )
            warnings.warn(message, UserWarning, stacklevel=5)


def _is_held(y: Floats, U: Floats) -> bool:
    steps, moves = _steps(y), np.diff(y)
    if not _FEWEST_STEPS <= steps.sum() <= np.count_nonzero(moves == 0) / (_SHORTEST_HOLD - 1):
        return False
    levels, counts = np.unique(y[~np.isnan(y)], return_counts=True)
    is_rounded = np.median(np.abs(moves[steps])) < _COARSE * np.diff(levels).min()
    if is_rounded or counts.max() > _AT_REST * counts.sum():
        return False
    stepped = [own for own in map(_steps, U.T) if own.mean() <= 1 / _SHORTEST_HOLD]
    echoes = (scipy.signal.correlate(1.0 * steps, 1.0 * own).max() for own in stepped)
    return bool(max(echoes, default=0) < _ECHO * steps.sum())


def _steps(signal: Floats) -> Bools:
    return np.abs(np.diff(signal)) > 0
