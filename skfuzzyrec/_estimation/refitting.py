"""Refitting a finished model's member: only its output weights move, and not far."""

from typing import Any

import numpy as np

from .._model.member import Member
from .._model.predictor import Predictor
from .objective import InitialStates, Objective
from .search.data import Criterion
from .starts import blank_prior

_SPREAD = 0.3  # of a weight's size, plus one: about what a plant's drift may change


def refitting(
    member: Member, predictor: Predictor, criterion: Criterion, **options: Any
) -> Objective:
    """Return the objective of a member's predictor on new segments, with its weights as prior."""
    net, initial = predictor.net, None
    prior = blank_prior(len(net.theta))._replace(
        mean=net.theta, spread=_SPREAD * (1 + np.abs(net.theta))
    )
    if member.prior:
        root, n = member.prior.directions[: predictor.n_plant], criterion.segments.n_segments
        root = np.ascontiguousarray(root[:, root.any(axis=0)])
        mean = np.tile(member.prior.mean[: predictor.n_plant], (n, 1))
        initial = InitialStates(mean, root, np.zeros((n, root.shape[1])))
    n_free = net.n_proportional or len(net.theta)
    return Objective(predictor, prior, *criterion, n_free, initial=initial, **options)
