"""Free runs from a state, with the outputs' derivatives in the sequence of inputs.

Each input feature gets a slot after the state, so that the sensitivity model treats it as
one more thing that is fed back.
"""

import numpy as np

from .._jit import Floats, Ints, compiled, specialized
from .member import Member
from .model import Model
from .predictor import Predictor
from .recursion import Scratch, Segments
from .sensitivity import Tangents, restart, step_with_tangents


class MemberRollout:
    """One member's runs over a fixed number of steps. It keeps its scratch space."""

    def __init__(self, model: Model, member: Member, first: int, n_steps: int) -> None:
        inputs, line, predictor = model.schema.inputs.tolist(), model.delay_line, member.predictor
        features = np.flatnonzero(np.isin(member.lags.signal, inputs))
        past = {key: i - len(line.lag) for i, key in enumerate(zip(*line, strict=True))}
        # For each step and feature, its place in the flat inputs; if negative, from the end of x.
        self._sources = np.zeros((n_steps, len(features)), dtype=np.int64)
        for j, (s, lag) in enumerate(zip(*member.lags.take(features), strict=True)):
            self._sources[:, j] = [
                (k - lag) * len(inputs) + inputs.index(s) if k >= lag else past[s, lag - k]
                for k in range(n_steps)
            ]
        n_slots, wiring = predictor.n_state + len(features), predictor.wiring
        wiring = wiring._replace(
            features=np.append(wiring.features, features),
            slots=np.append(wiring.slots, np.arange(predictor.n_state, n_slots)),
        )
        predictor, zero = predictor._replace(wiring=wiring), np.zeros(1, dtype=np.int64)
        self._fixed = (
            predictor,
            Segments(np.zeros((1, len(member.lags.lag))), zero, zero, 1),
            Scratch.of(predictor),
            Tangents.of(predictor, np.zeros((n_slots, n_steps * len(inputs))), None),
            self._sources,
            first,
            np.zeros(n_slots),
        )
        flat, blank = np.zeros((0, 0)), np.zeros((0, 0, 0))
        self._roll = specialized(_roll, *self._fixed, flat, flat, blank, blank[None])

    def run(self, X: Floats, U: Floats, outputs: Floats, slopes: Floats) -> None:
        """Write the runs from each row of states X, over each row of flat inputs U."""
        self._roll(*self._fixed, X, U, outputs, slopes)


@compiled
def _roll(
    predictor: Predictor,
    segments: Segments,
    work: Scratch,
    tangents: Tangents,
    sources: Ints,
    first: int,
    state: Floats,
    X: Floats,
    U: Floats,
    outputs: Floats,
    slopes: Floats,
) -> None:
    n_state = len(state) - sources.shape[1]
    for run in range(len(U)):
        restart(tangents)
        for i in range(n_state):
            state[i] = X[run, first + i]
        for k in range(len(sources)):
            for j in range(sources.shape[1]):
                source, slot = sources[k, j], n_state + j
                state[slot] = U[run, source] if source >= 0 else X[run, source]
                if k and sources[k - 1, j] >= 0:
                    tangents.rows[slot, sources[k - 1, j]] = 0.0
                if source >= 0:
                    tangents.rows[slot, source] = 1.0
            step_with_tangents(
                predictor, segments, 0, state, work, tangents, outputs[run, k], slopes[run, k]
            )
