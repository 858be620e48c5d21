"""Which inputs move the outputs, and after what dead time.

Each output is regressed on its own last measurements and, for each input, on a bank of
filtered copies that all start at one dead time. Cross-correlations by FFT give the fit at
every dead time at once.
"""

from collections.abc import Set
from typing import NamedTuple

import numpy as np
import scipy
from scipy import fft, stats

from ..._jit import Floats, Ints
from ..._records.record import Record
from ..regression import orthonormal, standardized, without

LONGEST_DEAD_TIME = 3000  # samples: most of each piece of the excerpt that is scanned
_MOST_PADDING = 40_000  # rows before all the runs together
_TIME_CONSTANTS = (2.0, 8.0, 32.0, 128.0)  # samples; these mix into any smooth response
_SINGLE = (2.0, 5.0, 12.0, 30.0, 80.0)  # and one of these is near any single time constant
_OWN_LAGS = 8  # whiten the residual, so that a drifting tag cannot pass for a cause
_ROWS_PER_TERM = 25  # short records get fewer of those
_OUTAGE = 5  # times the usual gap between measurements
_LEVEL = 1e-4  # the chance that a useless input is kept, so that fifty tags seldom give one
_EXACT = 1e-11  # of an output's variance: the rounding error of the correlations
_TIE = 8.0  # a likelihood-ratio statistic that is chance
# A dead time d pays these for each unit of log(1 + d): the first for being one of many
# that were tried, the second, a share of its gain, against an echo of a periodic input.
_DELAY_PRICE, _DELAY_SHARE = 6.0, 0.03
_RIVAL_PRICE = 2.0  # a second opinion pays less, since trained candidates must still prefer it
_VAGUE = 2  # samples: a dead time that is less certain than this is taken at its shortest
_DOMINANT = 0.3  # a fall in the log error that no coincidence gives, though one step may
_SHORT, _BLOCKS = 30, 4  # a longer dead time must pass cross-validation on this many blocks
# Products are sought among so many lags of each input, and of all, on so many rows.
_PRODUCT_LAGS, _PRODUCT_TERMS, _PRODUCT_ROWS = 64, 600, 3000


class DeadTime(NamedTuple):
    """An input's most likely dead time."""

    best: int
    gain: float  # the likelihood-ratio statistic, less the price of the dead time


class _Target(NamedTuple):
    rows: Ints  # where the output is measured
    values: Floats
    past: Floats  # the measurements before each


class _Regression(NamedTuple):
    """An output's regression on its own past, beside the chosen inputs."""

    basis: Floats  # orthonormal, and orthogonal to theirs
    residual: Floats
    spectra: Floats  # of the residual, then of the basis


class _Inputs(NamedTuple):
    """The chosen inputs on some rows, and the regressions of the outputs measured on just those."""

    rows: Ints
    basis: Floats  # orthonormal
    spectra: Floats  # of a mask of the rows, then of the basis
    fits: list[_Regression]


class Scan:
    """Regressions of a record's outputs on its inputs, at dead times up to a limit."""

    def __init__(self, record: Record, outputs: Ints, limit: int, order: int = _OWN_LAGS) -> None:
        # Each run is preceded by copies of its first row, as if it had started at rest.
        lengths, self.limit = record.stops - record.starts, limit
        depth = np.concatenate([np.arange(-limit, n) for n in lengths])
        self._starts = np.flatnonzero(depth == -limit)
        signals = standardized(record.signals)
        self._signals = signals[np.repeat(record.starts, lengths + limit) + np.maximum(depth, 0)]
        self._size = fft.next_fast_len(len(depth), real=True)
        self._targets = [self._target(self._signals[:, s], depth, order) for s in outputs]
        self._outputs = outputs.tolist()
        self._banks: dict[int, Floats] = {}
        self._chosen: dict[int, int] | None = None
        self._fits: dict[bytes, _Inputs] = {}

    @staticmethod
    def is_possible(record: Record, outputs: Ints) -> bool:
        """Tell whether the runs have enough measurements to judge an input by."""
        counts = np.add.reduceat(~np.isnan(record.signals[:, outputs]), record.starts, dtype=int)
        order = np.clip(counts.sum(axis=0) // _ROWS_PER_TERM, 1, _OWN_LAGS)
        return bool(np.maximum(counts - order, 0).sum(axis=0).min() >= _ROWS_PER_TERM)

    @staticmethod
    def limit_of(record: Record) -> int:
        """Return the longest dead time that leaves most runs a third of their rows."""
        lengths = record.stops - record.starts
        usual = int(np.median(lengths.repeat(lengths)))
        return max(min(2 * usual // 3, LONGEST_DEAD_TIME, _MOST_PADDING // len(lengths)), 1)

    def significant(self, first: dict[int, int]) -> dict[int, DeadTime]:
        """Return the inputs that matter on their own, given each one's shortest dead time."""
        found = {s: self._dead_time(s, shortest, {}) for s, shortest in first.items()}
        return {s: own for s, own in found.items() if self._matters(s, own)}

    def select(
        self, first: dict[int, int], kept: Set[int]
    ) -> tuple[dict[int, DeadTime], dict[int, DeadTime]]:
        """Return the useful inputs and those to be `kept`, then the others, the likeliest first.

        This is forward selection and a backward sweep. `first` has the shortest allowed dead times.
        """
        chosen: dict[int, DeadTime] = {}
        while waiting := [s for s in first if s not in chosen]:
            found = {s: self._dead_time(s, first[s], chosen) for s in waiting}
            ranked = sorted(waiting, key=lambda s: -found[s].gain)
            if not self._matters(ranked[0], found[ranked[0]]):
                break
            chosen[ranked[0]] = found[ranked[0]]
            for s in ranked[1:]:  # the others that still matter beside it need no new round
                if self._matters(s, found[s]) and self._matters(
                    s, own := self._dead_time(s, first[s], chosen)
                ):
                    chosen[s] = own
        for s in sorted(kept - set(chosen)):
            chosen[s] = self._dead_time(s, first[s], chosen)
        for s in reversed(list(chosen)) if len(chosen) > 1 else []:
            del chosen[s]
            own = self._dead_time(s, first[s], chosen)
            if s in kept or not chosen or self._matters(s, own):
                chosen[s] = own
        chosen = chosen | self._factors(first, chosen)
        spare = {s: self._dead_time(s, first[s], chosen) for s in first if s not in chosen}
        ranked = sorted(spare, key=lambda s: -spare[s].gain)
        return dict(sorted(chosen.items())), {s: spare[s] for s in ranked}

    def simplest(self, proposed: dict[int, int], earliest: dict[int, int]) -> dict[int, int]:
        """Return the dead times if each input has one time constant, and so cannot mimic a delay.

        Only the inputs that have an `earliest` one may differ from those `proposed`.
        """
        found, within = dict(proposed), {s: d for s, d in proposed.items() if d <= self.limit}
        for s in proposed.keys() & earliest.keys():
            u = np.nan_to_num(self._signals[:, s])
            both, others = np.column_stack([u, _bump(u)]), {i: within[i] for i in within if i != s}
            banks = (
                np.column_stack([both, *(self._lagged(v, own) for v in both.T)]) for own in _SINGLE
            )
            gains = [self._gains(orthonormal(own - own.mean(axis=0)), others) for own in banks]
            scores = _priced(np.max(gains, axis=0), _RIVAL_PRICE)
            scores[0] = -np.inf
            best, before = int(scores.argmax()), max(proposed[s], 1)
            if s not in within or (abs(best - before) > 1 and scores[best] > scores[before]):
                found[s] = best
        return found

    def _matters(self, s: int, found: DeadTime) -> bool:
        freedom = self._bank(s).shape[1] * len(self._targets)
        return bool(freedom and found.gain > stats.chi2.isf(_LEVEL, freedom))

    def _dead_time(self, s: int, first: int, chosen: dict[int, DeadTime]) -> DeadTime:
        gains = self._gains(self._bank(s), {s: own.best for s, own in chosen.items()})
        gains[:first] = -np.inf
        if gains[0] < gains[1:].max() + _TIE:  # feed-through has to prove itself
            gains[0] = -np.inf
        scores = _priced(gains, _DELAY_PRICE)
        best = int(scores.argmax())
        if best > first + _SHORT and not self._is_general(s, best, gains[best]):
            scores[first + _SHORT :] = -np.inf
            best = int(scores.argmax())
        while best < self.limit and gains[best + 1] >= gains[best] > 0:
            best += 1
        shortest = int(np.flatnonzero(gains[:best] < gains[best] - _TIE).max(initial=-1)) + 1
        if best - shortest > _VAGUE:  # too short a dead time costs a state, too long a one the fit
            best = shortest
        elif 0 < best < self.limit and gains[best + 1] > gains[best] - _TIE / 2 > 0:
            best += 1  # a bank that starts a sample early fits as well, with a first weight of zero
        return DeadTime(best, float(scores.max()))

    def _is_general(self, s: int, delay: int, gain: float) -> bool:
        """Tell whether an effect is dominant, or shows in most blocks when learnt on the others.

        Among hundreds of dead times, one lines up any two large events.
        """
        if gain > _DOMINANT * sum(len(target.rows) for target in self._targets):
            return True
        gains = np.zeros((2, _BLOCKS))
        for inputs, fit in ((own, fit) for own in self._fits.values() for fit in own.fits):
            bank, residual = self._bank(s)[inputs.rows - delay], fit.residual
            X = without(without(bank, inputs.basis), fit.basis)
            for b, held in enumerate(np.array_split(np.arange(len(X)), _BLOCKS)):
                coefs = np.linalg.lstsq(np.delete(X, held, 0), np.delete(residual, held))[0]
                left, own = residual[held] - X[held] @ coefs, bank[held] @ coefs
                # Absorbing an event also mends the other weights, so the term must help by itself.
                gains[0, b] += residual[held] @ residual[held] - left @ left
                gains[1, b] += np.var(left + own) - np.var(left)
        return bool(np.count_nonzero((gains > 0).all(axis=0)) >= _BLOCKS - 1)

    def _gains(self, bank: Floats, chosen: dict[int, int]) -> Floats:
        """Return the likelihood-ratio statistic of adding an input's bank, at each dead time."""
        gains, k = np.zeros(self.limit + 1), bank.shape[1]
        if not k:
            return gains
        spectra = fft.rfft(bank.T, self._size).conj()
        left, right = np.triu_indices(k)
        products = fft.rfft(bank.T[left] * bank.T[right], self._size).conj()

        def crossed(others: Floats) -> Floats:
            return np.stack([self._correlations(own * others) for own in spectra], axis=1)

        for inputs in self._regressions(chosen).values():
            gram, taken = np.empty((self.limit + 1, k, k)), crossed(inputs.spectra[1:])
            gram[:, left, right] = self._correlations(products * inputs.spectra[0])
            gram[:, right, left] = gram[:, left, right]
            gram += _EXACT * np.eye(k) - taken @ taken.transpose(0, 2, 1)
            for _, residual, known in inputs.fits:
                wanted, taken = np.split(crossed(known), [1], axis=2)
                own = gram - taken @ taken.transpose(0, 2, 1)
                explained = (wanted * np.linalg.solve(own, wanted)).sum(axis=(1, 2))
                floor, squares = _EXACT * len(residual), residual @ residual
                left_over = np.maximum(squares - np.maximum(explained, 0), 0) + floor
                freedom = max(len(residual) - inputs.basis.shape[1] - len(known) - k, 1)
                gains += freedom * np.log((squares + floor) / left_over)
        return gains

    def _correlations(self, spectra: Floats) -> Floats:
        return fft.irfft(spectra, self._size)[:, : self.limit + 1].T

    def _spectra(self, rows: Ints, first: Floats, basis: Floats) -> Floats:
        spread = np.zeros((basis.shape[1] + 1, self._size))
        spread[0, rows], spread[1:, rows] = first, basis.T
        return fft.rfft(spread)

    def _regressions(self, delays: dict[int, int]) -> dict[bytes, _Inputs]:
        """Return each output's regression on the chosen inputs and its own past, by its rows."""
        if delays != self._chosen:
            self._chosen, self._fits = delays, {}
            for rows, y, past in self._targets:
                if (key := rows.tobytes()) not in self._fits:
                    ones = np.ones(len(rows))
                    banks = (self._bank(s)[rows - delay] for s, delay in delays.items())
                    basis = orthonormal(np.column_stack([ones, *banks]))
                    self._fits[key] = _Inputs(rows, basis, self._spectra(rows, ones, basis), [])
                shared = self._fits[key].basis
                basis = orthonormal(without(without(past, shared), shared))  # twice is enough
                residual = without(without(y, shared), basis)
                spectra = self._spectra(rows, residual, basis)
                self._fits[key].fits.append(_Regression(basis, residual, spectra))
        return self._fits

    def _factors(self, first: dict[int, int], chosen: dict[int, DeadTime]) -> dict[int, DeadTime]:
        """Return two signals that act as a product, if any do, with their dead times.

        Each pair of lags is tried on the residual as a change, a level and a lag. The best
        products are then scanned like inputs.
        """
        fits = self._regressions({s: own.best for s, own in chosen.items()})
        inputs = fits[self._targets[0].rows.tobytes()]
        rows, residual = inputs.rows[:_PRODUCT_ROWS], inputs.fits[0].residual[:_PRODUCT_ROWS]
        reach = min(self.limit, _PRODUCT_LAGS, _PRODUCT_TERMS // len(first))
        terms = [(s, k) for s in first for k in range(first[s], max(reach, first[s]) + 1)]
        terms += [(s, 1) for s in self._outputs]
        signals, owners = np.nan_to_num(self._signals), [s for s, _ in terms]
        Z = np.column_stack([signals[rows - k, s] for s, k in terms])
        pole = np.exp(-1 / _TIME_CONSTANTS[1])
        lagged = scipy.signal.lfilter([1], [1, -pole], residual[::-1])[::-1]
        found = []
        for weight in np.diff(residual, append=0), residual, lagged:
            scores = np.abs((Z.T * weight) @ Z) * np.not_equal.outer(owners, owners)
            pair = [terms[i] for i in np.unravel_index(scores.argmax(), scores.shape)]
            shift = min(k - first.get(s, 1) for s, k in pair)
            product = np.prod([np.roll(signals[:, s], k - shift) for s, k in pair], axis=0)
            self._signals = np.hstack([self._signals, standardized(product[:, None])])
            own = self._dead_time(place := self._signals.shape[1] - 1, 0, chosen)
            own = own._replace(gain=own.gain - 2 * np.log(scores.size))  # the best of so many
            if self._matters(place, own):
                delays = {s: min(k - shift + own.best, self.limit) for s, k in pair if s in first}
                found.append((own.gain, delays))
        gain, delays = max(found, key=lambda own: own[0], default=(0.0, {}))
        stronger = (s for s in delays if s not in chosen or gain > chosen[s].gain)
        return {s: DeadTime(delays[s], gain) for s in stronger}

    def _target(self, y: Floats, depth: Ints, order: int) -> _Target:
        rows = np.flatnonzero((depth >= 0) & ~np.isnan(y))
        order = int(np.clip(len(rows) // _ROWS_PER_TERM, 1, order))
        run, places = np.searchsorted(self._starts, rows, "right"), np.arange(len(rows))
        gaps = np.diff(rows, prepend=0)  # after an outage, the last measurements are no guide
        run = run + np.cumsum(gaps > _OUTAGE * np.median(gaps))
        opening = np.searchsorted(run, run)
        past = y[rows[np.maximum(places[:, None] - np.arange(1, order + 1), opening[:, None])]]
        kept = places >= opening + order
        return _Target(rows[kept], y[rows[kept]], past[kept])

    def _bank(self, s: int) -> Floats:
        """Return an orthonormal basis of an input's responses, with a bump for even effects."""
        if s not in self._banks:
            u = np.nan_to_num(self._signals[:, s])
            bump = _bump(u)
            columns = [u, self._lagged(u, 0), bump, self._lagged(bump, _TIME_CONSTANTS[1])]
            columns += [self._lagged(u, time_constant) for time_constant in _TIME_CONSTANTS]
            most = max(min(len(t.rows) for t in self._targets) // _OWN_LAGS, 1)
            bank = np.column_stack(columns[:most])
            self._banks[s] = orthonormal(bank - bank.mean(axis=0))
        return self._banks[s]

    def _lagged(self, u: Floats, time_constant: float) -> Floats:
        """Return a first-order lag of a signal, a sample later."""
        pole = np.exp(-1 / time_constant) if time_constant else 0.0
        runs = np.split(u, self._starts[1:])
        return np.concatenate(
            [scipy.signal.lfilter([0, 1 - pole], [1, -pole], r - r[0]) + r[0] for r in runs]
        )


def _priced(gains: Floats, price: float) -> Floats:
    """Return the gain at each dead time, less the price of its length."""
    length = np.log(np.maximum(np.arange(len(gains)), 1))
    return gains * (1 - _DELAY_SHARE * length) - price * length


def _bump(u: Floats) -> Floats:
    """Return a bounded, even function of a standardised signal."""
    return np.exp(-0.25 * u**2)
