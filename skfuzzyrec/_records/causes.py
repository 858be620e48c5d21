"""Whether an output's spikes have a cause: something rare in an input, a fixed time before."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy  # it loads `signal`, which is slow to import, on first use
from scipy.special import rel_entr

from .._jit import Bools, Floats, Ints
from .excursions import LONG, bulk_range, covered, outside, stretches

REACH = 256  # samples: the longest dead time that is allowed for
_CHANCE = 0.004  # a coincidence that is likelier than this proves nothing
_PULSE_CHANCE = 0.3  # but a record of a few pulses has nothing else to show their effect
_FEWEST_CYCLES = 10  # to call spikes seasonal
_RARE = 0.1  # once a cause is proven, the share of its values that may trigger a spike
_PRECISE, _MODE_REACH = 0.9, 64  # a mode is predicted on this share of its rows, within so many
_MAX_SPIKES = 100  # are plenty to find a dead time


class Cause(NamedTuple):
    """Something that might trigger spikes."""

    rarity: Floats  # for each row, the share of rows where it is at least as strong
    lags: Ints
    chance: Floats  # for each lag, the level of significance that it must reach


def input_causes(inputs: Floats, first_lag: int, n_pulses: int) -> Iterator[Cause]:
    """Yield each input's highs, lows and steps, and its pulses if it has at most `n_pulses`."""
    lags = np.arange(first_lag, REACH)
    distance = np.maximum(lags, 1)  # the further back a search goes, the more it finds by chance
    for u in inputs.T:
        for strength in u, -u, np.abs(np.diff(u, prepend=np.nan)):
            yield Cause(_rarity(strength), lags, _CHANCE / inputs.shape[1] / distance**2)
        pulses = stretches(outside(u, bulk_range(u, may_be_flat=True)))
        if 0 < len(pulses) <= n_pulses:
            rarity = _rarity(np.bincount(pulses.ravel(), minlength=len(u))[: len(u)])
            yield Cause(rarity, lags, _PULSE_CHANCE / distance)


def is_seasonal(onsets: Ints, values: Floats) -> bool:
    """Tell whether spikes keep coming at one interval, and are no fill value."""
    if len(np.unique(values[onsets])) < _FEWEST_CYCLES:
        return False
    return bool(np.unique(np.diff(onsets), return_counts=True)[1].max() > len(onsets) / 2)


def is_mode(alike: Bools, start: int, stop: int, inputs: Floats) -> bool:
    """Tell whether an input's being high, or low, predicts a stretch and the rows `alike`."""
    alike = covered((own := stretches(alike))[np.diff(own)[:, 0] > 1], len(alike))
    alike[start:stop] = True
    for u in np.hstack([inputs, -inputs]).T:
        if np.isnan(u).all() or alike.sum() <= LONG:
            continue
        extreme = u >= np.nanquantile(u, 1 - _PRECISE * alike.mean())
        hits = scipy.signal.correlate(1.0 * alike, 1.0 * extreme)[len(u) - 1 :][:_MODE_REACH]
        if hits.max() > _PRECISE * extreme.sum():
            return True
    return False


def explained(onsets: Ints, causes: Iterator[Cause]) -> Bools:
    """Mark the spikes that follow some cause too regularly for chance.

    This assumes no shape of response, so thresholds, rectifiers and dead zones all pass.
    """
    found = np.zeros(len(onsets), dtype=bool)
    for cause in causes:
        while not found.all():
            triggered = _triggered(onsets[~found], cause)
            if not triggered.any():
                break
            found[~found] = triggered
        if found.all():
            break
    return found


def _triggered(onsets: Ints, cause: Cause) -> Bools:
    """Scan lags and thresholds for the least likely count of coincidences, by Chernoff's bound."""

    def before(rows: Ints, lags: Ints) -> Floats:
        earlier = rows[:, None] - lags
        return np.where(earlier >= 0, cause.rarity[np.maximum(earlier, 0)], 1.0)

    rarity = np.sort(before(onsets[:: len(onsets) // _MAX_SPIKES + 1], cause.lags), axis=0)
    n = len(rarity)
    share = np.arange(1, n + 1)[:, None] / n
    surprise = n * (rel_entr(share, rarity) + rel_entr(1 - share, 1 - rarity))
    surprise[rarity >= np.minimum(share, 0.5)] = 0
    surprise += np.log(cause.chance / n)
    count, lag = np.unravel_index(surprise.argmax(), surprise.shape)
    if surprise[count, lag] < 0:
        return np.zeros(len(onsets), dtype=bool)
    threshold = max(rarity[count, lag], _RARE if count else 0)
    return before(onsets, cause.lags[[lag]])[:, 0] <= threshold


def _rarity(strength: np.ndarray) -> Floats:
    present = ~np.isnan(strength)
    _, rank, counts = np.unique(strength[present], return_inverse=True, return_counts=True)
    rarity = np.ones(len(strength))
    rarity[present] = np.cumsum(counts[::-1])[::-1][rank] / max(len(rank), 1)
    return rarity
