"""Training for a horizon, and choosing the network by held-out error there.

On a short record any one network is a gamble, while the median of several is dependable.
So many are trained, each with some blocks held out, and the most typical of the best then
learns their median, also over inputs that the record did not have. On a long record the
candidates race, and the winner trains on.
"""

from itertools import islice, product

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..._jit import Bools, Floats
from ..linear import Linear
from ..one_step.samples import Progress
from .boundedness import Guard
from .candidates import Candidate, Curriculum, Draw, Propose, window_cap
from .data import Stretches, Trial

_SHORT = 5000  # rows
_SEARCH_ROWS = 25_000
_FOLDS = 4
_MEMBERS = 4  # from each fold
_WORK = 1.4e9  # for each thousand rows, in the units of `Candidate.cost`
_SHORT_DRAWS = [Draw(*draw) for draw in product((3, 5, 8, 12), (0.0, 0.5, 1.0), (0.1, 0.5, 2.5))]
_SHORT_DRAWS += [Draw(n, w, a, True) for n, w, a in product((4, 8), (0.0, 0.5, 1.0), (1.0, 10.0))]
_LONG_DRAWS = [
    Draw(12, 1.0, 0.1),
    Draw(8, 0.5, 1.0, gentle=True),
    Draw(6, 0.5, 1.0),
    Draw(20, 1.0, 0.1),
    Draw(12, 1.0, 1.0, gentle=True),
    Draw(6, 1.0, 10.0),
    Draw(6, 0.0, 1.0, gentle=True),
    Draw(12, 0.0, 1.0),
]


def fit_for_horizon(
    data: Stretches,
    linear: Linear,
    horizon: int | None,
    propose: Propose,
    n_candidates: int | None,
    rng: np.random.RandomState,
    progress: Progress,
) -> Candidate:
    """Return a network trained to predict `horizon` steps ahead; with None, to run free."""
    plain = propose(Draw(2, 0.0, 1.0), rng).linear_only()
    excerpt = data.excerpt(_SEARCH_ROWS)
    school = Curriculum(excerpt, horizon, window_cap(excerpt, linear))
    guard = Guard(school.data, linear)
    committee = len(data.Y) <= _SHORT and (n_candidates or _FOLDS) >= _FOLDS
    folds = _folds(school.data) if committee else [_folds(school.data)[0] | _peaks(school.data)]
    budget = _WORK * np.clip(len(data.Y) / 1000, 1, 3 if committee else 18)
    candidates = _draw(school, propose, budget, committee, n_candidates, rng)

    pools = [[school.train(plain, held)] for held in folds]
    for i, candidate in enumerate(progress(candidates, "candidates", len(candidates))):
        fold, skip = i % len(folds), int(committee and rng.randint(2))
        pools[fold].append(school.train(candidate, folds[fold], skip=skip))
    if committee:
        members = [c for pool in pools for c in _best(pool, guard, (len(pool) + 1) // 3)] or [plain]
        finalists = _consensus(school, members, horizon, rng, progress)
    else:
        members = _best(pools[0], guard, len(candidates)) or [plain]
        spare = 0 if n_candidates else budget  # a count of candidates asks for a quick fit
        finalists = [_race(members, data, school, folds[0], spare, progress)]
    return next((c for c in finalists if guard.admits(c.net)), members[0])


def _folds(data: Stretches) -> list[Bools]:
    """Return masks that each hold out a quarter of the scored rows, in two blocks."""
    scored = np.cumsum(data.weight > 0)
    block = np.minimum(scored * 2 * _FOLDS // scored[-1], 2 * _FOLDS - 1)
    return [block % _FOLDS == fold for fold in reversed(range(_FOLDS))]


def _peaks(data: Stretches) -> Bools:
    """Mark the rows around the outputs' largest swings. Held out, they test extrapolation."""
    known = data.Y[data.weight > 0]
    swing = np.abs(data.Y - known.mean(axis=0)) / (known.std(axis=0) + 1e-300)
    nearby = maximum_filter1d(np.round(swing.max(axis=1), 6) * (data.weight > 0), 31, origin=10)
    return nearby > np.quantile(nearby, 0.93)


def _draw(
    school: Curriculum,
    propose: Propose,
    budget: float,
    committee: bool,
    count: int | None,
    rng: np.random.RandomState,
) -> list[Candidate]:
    """Return untrained candidates: `count` of them, or as many as the budget pays for."""
    draws = (
        [_SHORT_DRAWS[i] for i in rng.permutation(len(_SHORT_DRAWS))] if committee else _LONG_DRAWS
    )
    if school.cap:  # an integrator's state is in its output's differences; the inputs' are ripple
        fed = np.isin(np.arange(school.data.table.shape[1]), school.data.feedback.feature)
        draws = [draw._replace(whitening=fed * max(draw.whitening, 0.5)) for draw in draws]
    fewest, most = (count, count) if count else (_FOLDS, 96) if committee else (2, len(draws))
    candidates: list[Candidate] = []
    while len(candidates) < fewest or (budget > 0 and len(candidates) < most):
        candidates.append(propose(draws[len(candidates) % len(draws)], rng))
        budget -= candidates[-1].cost(school.data) * school.n_steps(0.7)
    return candidates


def _best(pool: list[Candidate], guard: Guard, n: int) -> list[Candidate]:
    """Return the best that the guard admits: n of them, but from one to `_MEMBERS`."""
    admitted = (c for c in sorted(pool, key=lambda c: c.merit) if guard.admits(c.net))
    return list(islice(admitted, max(min(n, _MEMBERS), 1)))


def _race(
    members: list[Candidate],
    data: Stretches,
    school: Curriculum,
    held: Bools,
    budget: float,
    progress: Progress,
) -> Candidate:
    """Train the members on, then the best of them on all the record but its last tenth."""

    def trained(candidate: Candidate, lessons: Curriculum, held: Bools, work: float) -> Candidate:
        patience = np.clip(work / candidate.cost(lessons.data) / lessons.n_steps(1), 0.4, 16)
        return lessons.train(candidate, held, float(patience), slack=0.05)

    if len(members) > 1:
        heat = school.continued(school.data)
        members = [
            trained(c, heat, held, 0.2 * budget)
            for c in progress(members, "finalists", len(members))
        ]
    scored = np.cumsum(data.weight > 0)
    whole = school.continued(data)
    return trained(min(members, key=lambda c: c.held_out), whole, scored > 0.9 * scored[-1], budget)


def _consensus(
    school: Curriculum,
    members: list[Candidate],
    horizon: int | None,
    rng: np.random.RandomState,
    progress: Progress,
) -> list[Candidate]:
    """Return some members retrained on the median of all, the most faithful first."""
    data = school.data
    median, dispute = _poll(members, school.final)
    if horizon is None and len(data.feedback.lag) < data.table.shape[1]:
        usual = dispute.mean(axis=0) + 1e-300

        def rehearsal() -> Trial:
            imagined = data.reshuffled(4000, rng)
            answers, doubt = _poll(members, imagined.pieces(None))
            trust = 1 / (1 + 0.2 * (doubt / usual).mean(axis=1))
            both = data._replace(Y=median).joined(imagined._replace(Y=answers, weight=trust))
            return both.pieces(None)

        lesson, exam = rehearsal(), rehearsal()
    else:  # without inputs, or from measured outputs, only the record itself is realistic
        lesson = exam = school.final._replace(target=median)

    typical = sorted(members, key=lambda c: c.error(exam))[:4]
    taught = [c.imitating(lesson) for c in progress(typical, "consensus", len(typical))]
    return sorted(taught, key=lambda c: c.error(exam))


def _poll(members: list[Candidate], trial: Trial) -> tuple[Floats, Floats]:
    """Return the members' median prediction, and their median squared distance from it."""
    said = np.nan_to_num(np.clip([trial.predict(c.net) for c in members], -1e100, 1e100), nan=1e100)
    median = np.median(said, axis=0)
    return median, np.median((said - median) ** 2, axis=0)
