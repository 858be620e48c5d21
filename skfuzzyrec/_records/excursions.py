"""Stretches of one signal that look unlike the rest of it: the suspects of cleaning."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from .._jit import Bools, Floats, Ints

LONG = 20  # samples: a longer stretch is a plateau, and no burst
FEWEST_SAMPLES = 20  # to say what is usual
_USUAL = 0.9  # the quantile of the moves that is usual, so that faults hardly shift it
_EXTREME = 0.02  # the share of the values, at each end, that says nothing of their range
_LEAP = 3.0  # usual moves: seven standard deviations of white noise
_HEIGHT = 2.0  # standard deviations of the signal: a lower spike does a fit little harm
_TAIL = 0.1  # of a fall: a further move of this size is the plant's response dying away
_FADED = 0.6  # of its peak: a stretch that ends lower was already dying away
_STILL = 0.2  # of the usual variation: a plant that varies less is not running
_NEIGHBOURS = 10  # moves on each side, which show how lively the signal is just there
_RUNNING = 1 / 3  # the least share of a record that can show how the plant runs
_FEWEST_FILLS = 4  # leaps to one exact value, which noise would not repeat
# A signal that moves on this share of its samples repeats so many by chance once in a million.
_MOVING, _FEWEST_REPEATS = 0.75, 10
_RARELY = 0.1  # a sensor shows noise if it repeats less often than this, and turns more often


def stretches(mask: Bools) -> Ints:
    """Return the start and stop of each stretch of true values, one pair a row."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def covered(spans: Ints, n_rows: int) -> Bools:
    """Mark the rows that lie between some start and its stop."""
    starts, stops = (np.bincount(edge, minlength=n_rows + 1) for edge in spans.T)
    return np.cumsum(starts - stops)[:-1] > 0


def bulk_range(values: Floats, gap: float = 1.0, may_be_flat: bool = False) -> tuple[float, float]:
    """Return the range of the majority, up to an empty band `gap` times as wide as that range."""
    ordered = np.sort(values[~np.isnan(values)])
    if len(ordered) < FEWEST_SAMPLES:
        return -np.inf, np.inf

    middle = len(ordered) // 2
    at_median = np.count_nonzero(ordered == ordered[middle])

    def top(rising: Floats, bottom: float) -> float:
        upper, n_inside = rising[middle:], np.arange(middle + 1, len(rising))
        # A signal that mostly rests, as rain does, has a range only once enough samples leave rest.
        ranged = 2 * n_inside - at_median >= len(rising) * (at_median > len(rising) / 4)
        ranged &= upper[:-1] > bottom
        ranged |= may_be_flat & (upper[:-1] == bottom)
        beyond = ranged & (np.diff(upper) > gap * (upper[:-1] - bottom))
        return upper[beyond.argmax() if beyond.any() else -1]

    # Each end is judged against the other, which at first must leave out any faults there.
    lower, upper = ordered[len(ordered) // 4], ordered[-1 - len(ordered) // 4]
    low, high = -top(-ordered[::-1], -upper), top(ordered, lower)
    return -top(-ordered[::-1], -max(high, upper)), top(ordered, min(low, lower))


def outside(values: Floats, limits: tuple[float, float]) -> Bools:
    """Mark the values beyond a range."""
    return (values < limits[0]) | (values > limits[1])


class Spikes(NamedTuple):
    """Spikes and bursts in an output."""

    spans: Ints  # each one's first row, and the row after its last
    onsets: Ints  # the row of its first leap, which for one that begins a run is its end
    signs: Floats


class Trace:
    """The measured samples of an output, however sparse, and how they usually move."""

    def __init__(self, signal: Floats, starts: Ints) -> None:
        self.rows = np.flatnonzero(~np.isnan(signal))
        self.values = signal[self.rows]
        # The move into each sample, and out of the last; NaN at the ends of a run.
        self.moves = np.diff(self.values, prepend=np.nan, append=np.nan)
        self.moves[np.searchsorted(self.rows, starts)] = np.nan
        self.far = outside(self.values, bulk_range(self.values))

    @cached_property
    def usual_move(self) -> float:
        """A large but ordinary move; infinite where the record cannot show one."""
        sizes = np.abs(self.moves[1:-1])[~(self.far[1:] | self.far[:-1])]
        sizes = sizes[sizes > 0]
        return float(np.quantile(sizes, _USUAL)) if len(sizes) >= FEWEST_SAMPLES else np.inf

    @cached_property
    def spread(self) -> float:
        """The standard deviation, without the extremes."""
        bulk = self.values[~self.far]
        return float(np.clip(bulk, *np.quantile(bulk, [_EXTREME, 1 - _EXTREME])).std())

    def spikes(self) -> Spikes:
        """Find the stretches that leap away and fall back at once."""
        if np.isinf(self.usual_move):
            return Spikes(np.zeros((0, 2), dtype=np.int64), self.rows[:0], np.zeros(0))
        bulk = np.flatnonzero(~self.far)
        level = median_filter(self.values[bulk], min(2 * LONG + 1, len(bulk)), mode="mirror")
        height = self.values - np.interp(np.arange(len(self.values)), bulk, level)
        high = np.abs(height) > max(_LEAP * self.usual_move, _HEIGHT * self.spread)
        high |= self._fill_values()
        # Far values are judged on their own, since they may stand beside a real peak.
        far = self._abrupt(stretches(high & self.far), height)
        spans = np.vstack([far, self._abrupt(stretches(high & ~covered(far, len(high))), height)])
        start, stop = spans.T
        onsets = self.rows[np.where(np.isnan(self.moves[start]), stop, start)]
        return Spikes(self._in_rows(spans), onsets, np.sign(height[start]))

    def outages(self) -> Ints:
        """Return the rows of stretches where the sensor is frozen or the plant is shut down."""
        if np.isinf(self.usual_move):
            return np.zeros((0, 2), dtype=np.int64)
        return self._in_rows(np.vstack([self._frozen(), self._shutdowns()]))

    def _fill_values(self) -> Bools:
        """Mark the lone leaps to a value that is seldom reached otherwise."""
        rise, fall, leap = self.moves[:-1], self.moves[1:], _LEAP * self.usual_move
        apart = (np.minimum(np.abs(rise), np.abs(fall)) > leap) & (rise * fall < 0)
        values, counts = np.unique(self.values[apart], return_counts=True)
        ordered = np.sort(self.values)
        totals = np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
        return apart & np.isin(
            self.values, values[(counts >= _FEWEST_FILLS) & (2 * counts > totals)]
        )

    def _abrupt(self, spans: Ints, height: Floats) -> Ints:
        """Keep the stretches that begin and end in one move, and leave no tail."""
        start, stop = spans.T
        size = np.append(np.abs(height), 0)
        first, last = size[start], size[stop - 1]
        peak, least = (f.reduceat(size, spans.ravel())[::2] for f in (np.maximum, np.minimum))
        rise, fall = np.abs(self.moves[start]), np.abs(self.moves[stop])
        gradual = (rise < _FADED * first) | (fall < _FADED * last)
        # A response that builds up or dies away is lowest at an end; garbage has no such shape.
        one_sided = height[start] * height[stop - 1] > 0
        shaped = one_sided & (np.minimum(first, last) == least) & (least < _FADED * peak)
        lively = peak < _LEAP * self._nearby_move(spans)
        # At the end of a run one leap has to give the evidence of two; a whole run has none.
        weak = np.isnan(rise + fall) & (peak < 2 * _LEAP * self.usual_move)
        weak |= np.isnan(rise) & np.isnan(fall)
        # Where the plant mostly idles, the stretches that stand out are those where it runs.
        running = (stop - start > LONG) & (peak - least > _LEAP * self.usual_move)
        return spans[~(gradual | shaped | lively | weak | running | self._has_tail(stop))]

    def _nearby_move(self, spans: Ints) -> Floats:
        """Return a large move on either side of each stretch, other than those of far values."""
        sizes = np.nan_to_num(np.abs(self.moves))
        sizes[:-1][self.far] = sizes[1:][self.far] = 0
        sizes, steps = np.pad(sizes, _NEIGHBOURS), np.arange(_NEIGHBOURS)
        nearby = np.hstack([spans[:, :1] + steps, spans[:, 1:] + steps + _NEIGHBOURS + 1])
        return np.quantile(sizes[nearby], 0.75, axis=1)

    def _has_tail(self, stop: Ints) -> Bools:
        """Tell whether the move that ends a stretch is followed by a smaller, unusual one."""
        fall, after = np.abs(self.moves[stop]), np.abs(np.append(self.moves, np.nan)[stop + 1])
        unusual = after > np.maximum(_LEAP / 2 * self.usual_move, _TAIL * fall)
        return unusual & (after < _FADED * fall)

    def _frozen(self) -> Ints:
        """Find a sensor that repeats one value for longer than its noise or the plant allows."""
        spans = stretches(self.moves == 0)
        spans[:, 0] -= 1
        length, edges = np.diff(spans)[:, 0], np.abs(self.moves[spans])
        leaps = edges > _LEAP * self.usual_move
        ends = leaps | np.isnan(edges)
        value = self.values[spans[:, 0]]
        bulk = self.values[~self.far]
        limit = (value == bulk.min()) | (value == bulk.max())  # where a real signal saturates
        apart = leaps.any(axis=1) | self.far[spans[:, 0]]
        suspect = apart & (length > 2) & (ends.all(axis=1) | (length > LONG) & ~limit)
        # A signal that is never smooth for long, and was just moving, does not stop dead.
        turns = np.sign(self.moves[1:] * self.moves[:-1])
        before = np.pad(self.moves, (_NEIGHBOURS, 0))[spans[:, :1] + np.arange(1, _NEIGHBOURS + 1)]
        was_moving = np.mean(np.abs(before) > 0, axis=1) > _MOVING
        if np.count_nonzero(turns < 0) > _RARELY * np.count_nonzero(np.abs(turns) > 0):
            suspect |= was_moving & ~limit & (length > _FEWEST_REPEATS)
        repeats = (length - 1)[~suspect].sum() / max(len(self.values) - length[suspect].sum(), 1)
        # A rectifier or a limiter also reaches its one value by ordinary moves, again and again.
        levels, counts = np.unique(value[~apart], return_counts=True)
        natural = np.isin(value, levels[counts > 1]) | (apart & np.isin(value, levels))
        enough = len(self.values) - length[suspect].sum() >= max(_RUNNING * len(self.values), LONG)
        return spans[suspect & ~natural & (repeats < _RARELY) & enough]

    def _shutdowns(self) -> Ints:
        """Find long, still plateaus between leaps, beyond the range of a plant that is slow."""
        cuts = np.flatnonzero(~(np.abs(self.moves) <= _LEAP * self.usual_move))
        spans, length = np.column_stack([cuts[:-1], cuts[1:]]), np.diff(cuts)
        mean = np.add.reduceat(self.values, cuts[:-1]) / length
        squares = np.add.reduceat((self.values - mean.repeat(length)) ** 2, cuts[:-1])
        long = length > LONG
        spans, length, mean, squares = spans[long], length[long], mean[long], squares[long]
        if len(spans) < 2:
            return spans[:0]
        variation = np.sqrt(squares.sum() / length.sum())
        # A spike makes two leaps as well, but leaves the level where it was.
        shifts = np.abs(self.values[spans[1:, 0]] - self.values[spans[:-1, 1] - 1])
        shifts = np.column_stack([np.append(np.inf, shifts), np.append(shifts, np.inf)])
        edges = np.minimum(np.abs(self.moves[spans]), shifts)
        still = np.sqrt(squares / length) < _STILL * variation
        still &= ~(edges < _HEIGHT * variation).any(axis=1) & ~np.isnan(edges).all(axis=1)
        running = covered(spans[~still], len(self.values))
        if running.sum() < _RUNNING * len(running):
            return spans[:0]
        low, high = np.quantile(self.values[running], [_EXTREME, 1 - _EXTREME])
        return spans[still & outside(mean, (low - _STILL * variation, high + _STILL * variation))]

    def _in_rows(self, spans: Ints) -> Ints:
        return np.column_stack([self.rows[spans[:, 0]], self.rows[spans[:, 1] - 1] + 1])
