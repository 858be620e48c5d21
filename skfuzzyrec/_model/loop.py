"""The dynamics of a map's local slopes, once its outputs are fed back."""

from typing import NamedTuple

import numpy as np

from .._jit import Floats, Ints
from .._records.lags import Lags
from .._records.links import Links
from .predictor import Wiring

_LEAK = 1e-12  # gives an exact integrator a huge gain, and not a singular matrix


class Loop(NamedTuple):
    """How the plant's state and constant inputs reach a map's features.

    Its methods take slopes of shape (..., channels, features).
    """

    bounds: Ints  # of each channel's register, as in `Wiring`
    feed: Floats  # (n_features, n_plant): the features' derivatives in the state
    drive: Floats  # (n_features, n_inputs): and in inputs that stay constant

    @classmethod
    def of(cls, wiring: Wiring, lags: Lags, inputs: Ints) -> Loop:
        """Return the loop of a predictor over these lags."""
        n_hidden = int(np.count_nonzero(wiring.features >= len(lags.lag)))
        drive = np.pad(1.0 * (lags.signal[:, None] == inputs), [(0, n_hidden), (0, 0)])
        return cls.undriven(wiring, len(drive))._replace(drive=drive)

    @classmethod
    def undriven(cls, wiring: Wiring, n_features: int) -> Loop:
        """Return the loop without its inputs, which is enough for its poles."""
        feed = np.zeros((n_features, wiring.bounds[-1]))
        feed[wiring.features, wiring.slots] = 1
        return cls(wiring.bounds, feed, feed[:, :0])

    @classmethod
    def of_links(cls, links: Links, n_features: int) -> Loop:
        """Return the loop of a bare lag table, whose columns show which is the last of which."""
        copies = {int(source): (int(column), gain) for column, source, gain, *_ in links.shifts}

        def register(column: int, gain: float) -> Floats:
            places = {column: gain}
            while column in copies and copies[column][0] not in places:
                column, gain = copies[column][0], gain * copies[column][1]
                places[column] = gain
            return np.eye(n_features)[:, list(places)] * list(places.values())

        registers = [register(int(column), gain) for column, _, gain, *_ in links.targets]
        feed = np.hstack(registers)
        firsts = np.setdiff1d(np.flatnonzero(~feed.any(axis=1)), links.shifts[:, 0])
        drive = np.reshape([register(j, 1.0).sum(axis=1) for j in firsts], (-1, n_features)).T
        return cls(np.cumsum([0, *(own.shape[1] for own in registers)]), feed, drive)

    @property
    def held(self) -> Floats:
        """The features' derivatives in channels that stay constant."""
        return self.feed @ np.eye(len(self.bounds) - 1).repeat(np.diff(self.bounds), axis=0)

    def poles(self, slopes: Floats) -> np.ndarray:
        """Return the eigenvalues of the state's transition matrix."""
        n, fed = self.bounds[-1], np.diff(self.bounds) > 0
        A = np.tile(np.eye(n, k=-1), (*slopes.shape[:-2], 1, 1))
        A[..., self.bounds[:-1][fed], :] = (slopes @ self.feed)[..., fed, :]
        return np.linalg.eigvals(A)

    def is_stable(self, slopes: Floats, radius: float = 1.0) -> np.ndarray:
        """Tell whether all poles lie inside a circle."""
        return np.abs(self.poles(slopes)).max(axis=-1, initial=0) < radius

    def settled(self, slopes: Floats, push: Floats) -> Floats:
        """Return how far the channels settle after a lasting push; of shape (..., channels, n)."""
        matrix = (1 + _LEAK) * np.eye(slopes.shape[-2]) - slopes @ self.held
        return np.asarray(np.linalg.solve(matrix, push), np.float64)

    def gains(self, slopes: Floats) -> Floats:
        """Return the steady-state gains, of shape (..., channels, inputs)."""
        return self.settled(slopes, slopes @ self.drive)
