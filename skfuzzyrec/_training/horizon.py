"""Training for a horizon, and choosing the network's complexity by held-out error there.

One network trained on a short record is a gamble, while the median of several is
dependable. So many are trained, each with some blocks held out, and one last network
learns what the best of them agree on, also over inputs that the record did not have.
A long record needs none of that: its best candidate just trains on.
"""

import numpy as np

from .._jit import Bools, Floats
from .._networks.recursion import Network
from .candidates import Candidate, Curriculum, Draw, Propose, log_error
from .linear import Linear
from .samples import Progress
from .starts import start_rules
from .stretches import Stretches

_SHORT = 5000  # rows
_SEARCH_ROWS = 25_000
_FOLDS = 4
K = dict(real=0.5, agree=1.0, students=2, medoids=2, sn=12, sa=0.3, top=4, work=1.3e9, nsur=4000)


def fit_for_horizon(
    data: Stretches,
    linear: Linear,
    horizon: int | None,
    propose: Propose,
    max_candidates: int | None,
    rng: np.random.RandomState,
    progress: Progress,
) -> Candidate:
    """Return a network trained to predict `horizon` steps ahead; with None, to run free."""
    school = Curriculum(data.excerpt(_SEARCH_ROWS), horizon)
    plain = propose(Draw(2, 0.0, 1.0), rng)
    plain = plain._replace(net=_linear_only(plain), n_free=plain.net.split()[0].size)
    if linear.exact or np.count_nonzero(data.weight) < 10 * _FOLDS:
        return plain
    guard, short = Guard(school.data, linear), len(data.Y) <= _SHORT
    folds = _folds(school.data, _FOLDS if short and max_candidates != 1 else 1)
    budget = K["work"] * min(max(len(data.Y) / 1000, 1), 3 if short else 25)
    draws = _draws(school, propose, budget, short, max_candidates, rng)

    pools = [[school.train(plain, held)] for held in folds]
    for i, candidate in enumerate(progress(draws, "candidates", len(draws))):
        skip = int(short and rng.randint(2))
        pools[i % len(folds)].append(school.train(candidate, folds[i % len(folds)], skip=skip))
    ranked = [guard.best(pool, K["top"]) for pool in pools]
    members = [member for own in ranked for member in own]
    if not members:
        return plain
    if len(folds) > 1:
        finalists = _distil(school, members, horizon, propose, rng, progress)
    else:
        finalists = [_train_on(members[0], data, horizon, budget)]
    return next(c for c in [*finalists, *members] if guard.admits(c.net))


def _linear_only(candidate: Candidate) -> Network:
    net = candidate.net._replace(theta=candidate.net.theta.copy())
    net.split()[0][:] = net.split(candidate.prior.mean)[0]
    net.split()[1][:] = 0
    return net


def _folds(data: Stretches, n_folds: int) -> list[Bools]:
    """Return masks that each hold out a quarter of the scored rows, in two blocks."""
    scored = np.cumsum(data.weight > 0)
    block = np.minimum(scored * 2 * _FOLDS // scored[-1], 2 * _FOLDS - 1)
    return [block % _FOLDS == _FOLDS - 1 - fold for fold in range(n_folds)]


def _draws(
    school: Curriculum, propose: Propose, budget: float, short: bool, most: int | None, rng: np.random.RandomState
) -> list[Candidate]:
    """Return as many different untrained candidates as the budget of work pays for."""
    sizes, alphas = ((3, 5, 8, 12), (0.1, 0.5, 2.5)) if short else ((12, 6, 20), (0.1, 1.0))
    draws: list[Candidate] = []
    while len(draws) < (most or (96 if short else 9)) and (most or budget > 0 or len(draws) < 2 * (1 + short)):
        if short and most != 1:
            draw = Draw(rng.choice(sizes), rng.choice([0, 0.5, 1]), rng.choice(alphas))
        else:
            i = len(draws)
            draw = Draw(sizes[(i + i // 3) % 3], (0.5, 1.0, 0.0)[i % 3], alphas[i % 2])
        draws.append(propose(draw, rng))
        budget -= draws[-1].cost(school.data) * school.n_steps(0.7)
    return draws


def _train_on(winner: Candidate, data: Stretches, horizon: int | None, budget: float) -> Candidate:
    """Give the winner the whole record, but for a last tenth that says when to stop."""
    school = Curriculum(data, horizon)
    patience = np.clip(budget / winner.cost(data) / school.n_steps(1), 0.4, 8)
    scored = np.cumsum(data.weight > 0)
    return school.train(winner, scored > 0.9 * scored[-1], patience, skip=len(school.stages))


def _distil(
    school: Curriculum,
    members: list[Candidate],
    horizon: int | None,
    propose: Propose,
    rng: np.random.RandomState,
    progress: Progress,
) -> list[Candidate]:
    """Return networks trained on the members' median, the most faithful first."""
    data = school.data
    if horizon is not None or len(data.feedback) == data.table.shape[1]:
        said = _opinions(members, school.final)
        exam = school.final._replace(target=np.median(said, axis=0))
        return sorted(members, key=lambda c: log_error(exam.variance(exam.predict(c.net))))

    said = _opinions(members, school.final)
    usual = _dispute(said).mean(axis=0) + 1e-300
    consensus = np.median(said, axis=0)
    known = (data.weight > 0)[:, None]
    blend = np.where(known, consensus + K["real"] * (data.Y - consensus), consensus)
    real = data.answered(consensus, data.weight)._replace(Y=blend)

    def rehearsal() -> Stretches:
        imagined = data.reshuffled(K["nsur"], rng)
        said = _opinions(members, imagined.pieces(None))
        trust = 1 / (1 + K["agree"] * (_dispute(said) / usual).mean(axis=1))
        return real.joined(imagined.answered(np.median(said, axis=0), trust))

    lessons, exam = Curriculum(rehearsal(), None), rehearsal().pieces(None)

    def infidelity(candidate: Candidate) -> float:
        return log_error(exam.variance(exam.predict(candidate.net)))

    nearest = sorted(members, key=infidelity)[: K["medoids"]]
    pupils = [(c._replace(alpha=0.1), len(lessons.stages)) for c in nearest]
    pupils += [(propose(Draw(K["sn"], w, K["sa"]), rng), 0) for w in (0.5, 0.0, 1.0, 0.5)[: K["students"]]]
    taught = [lessons.train(c, skip=skip) for c, skip in progress(pupils, "consensus", len(pupils))]
    return sorted(taught, key=infidelity)


def _opinions(members: list[Candidate], trial) -> Floats:
    return np.nan_to_num(np.clip([trial.predict(c.net) for c in members], -1e100, 1e100), nan=1e100)


def _dispute(said: Floats) -> Floats:
    """Return the members' median squared distance from their median."""
    return np.median((said - np.median(said, axis=0)) ** 2, axis=0)


class Guard:
    """Tells whether a network runs away on inputs like the record's."""

    def __init__(self, data: Stretches, linear: Linear) -> None:
        imagined = data.reshuffled(4000, np.random.RandomState(0))
        self.trial = data.joined(imagined).pieces(None)
        measured = data.Y[data.weight > 0]
        self.center = measured.mean(axis=0)
        # An integrator may wander as far as the linear model does.
        reach = self._reach(start_rules(linear, linear.frame.mixing[:, :0], data.table[:0], np.zeros(0))[0])
        self.limit = 2 * np.maximum(np.ptp(measured, axis=0), np.nan_to_num(reach, nan=np.inf, posinf=np.inf))

    def _reach(self, net: Network) -> Floats:
        return np.abs(self.trial.predict(net) - self.center).max(axis=0)

    def admits(self, net: Network) -> bool:
        """Tell whether the network stays near the measured range."""
        return bool(np.all(self._reach(net) <= self.limit))

    def best(self, pool: list[Candidate], n: int) -> list[Candidate]:
        """Return up to n of the best candidates that it admits."""
        from itertools import islice
        return list(islice((c for c in sorted(pool, key=lambda c: c.merit) if self.admits(c.net)), n))
