"""How a model combines its members: by their median, which no one of them can lead astray."""

import numpy as np

from .._jit import Floats, Ints


def middle(values: Floats) -> Ints:
    """Return which of an odd number of members has the median, along the first axis.

    Members that have diverged count as high and low in turn.
    """
    lost = np.isnan(values)
    if lost.any():
        values = np.where(lost, np.where(np.cumsum(lost, axis=0) % 2, np.inf, -np.inf), values)
    return np.argsort(values, axis=0, kind="stable")[len(values) // 2]


def median(members: list[Floats]) -> Floats:
    """Return the members' median; NaN where most have diverged."""
    if len(members) == 1:
        return members[0]
    values = np.array(members)
    result = np.take_along_axis(values, middle(values)[None], axis=0)[0]
    return np.where(2 * np.isnan(values).sum(axis=0) > len(members), np.nan, result)
