"""Keeping predictions near the targets' range wherever every feature is inside its own."""

from typing import NamedTuple

import numpy as np

from .._jit import Floats, compiled

_MARGIN = 0.5  # of the distance from the targets' median to their extreme on that side
_MOST_ROWS = 20_000  # enough for a median


class Envelope(NamedTuple):
    """The features' ranges in training, and the outputs' with a margin."""

    features: Floats  # (2, n_features)
    outputs: Floats  # (2, n_outputs)

    @classmethod
    def of(cls, X: Floats, Y: Floats) -> Envelope:
        """Return the envelope of some training rows."""
        ends, some = np.array([Y.min(axis=0), Y.max(axis=0)]), Y[:: 1 + len(Y) // _MOST_ROWS]
        median = np.partition(some, len(some) // 2, axis=0)[len(some) // 2]
        return cls(np.array([X.min(axis=0), X.max(axis=0)]), ends + _MARGIN * (ends - median))

    def hold(self, X: Floats, predicted: Floats) -> Floats:
        """Clip the predictions of the rows inside, in place."""
        _hold(self.features, self.outputs, X, predicted)
        return predicted


@compiled
def _hold(features: Floats, outputs: Floats, X: Floats, predicted: Floats) -> None:
    for o in range(predicted.shape[1]):
        low, high = outputs[0, o], outputs[1, o]
        for k in range(len(X)):
            if not low <= predicted[k, o] <= high:
                inside = True
                for j in range(X.shape[1]):
                    inside &= features[0, j] <= X[k, j] <= features[1, j]
                if inside:
                    predicted[k, o] = min(max(predicted[k, o], low), high)
