"""Distillation: as few networks as will do, trained to give a committee's median.

On a short record any one network is a gamble, while the median of several is dependable.
The students learn it on the record and on reshuffled inputs, which the record did not have.
"""

import numpy as np

from ..._jit import Floats
from ..._model.recursion import run
from ..objective import Objective
from ..solver import LevenbergMarquardt
from .boundedness import EXAGGERATION, BoundednessCheck, Stress
from .candidates import Candidate, log_error, tamed
from .data import Criterion
from .validation import Validation
from .workers import Workers

_STUDENTS = 4  # the most typical members
_FEWEST_STEPS, _STEPS = 6, 25  # a student starts near its target
_ALPHA = 0.1  # targets without noise need little penalty
_NEAR_ENOUGH = 0.1  # of the members' own dispute: coming nearer earns a student little
_DISTRUST = 0.2  # a row's weight halves where the members differ five times as much as usual
# Of the teachers' held-out mean square error. The committee's is about half of that, and a new
# record shows about twice the distance that the test data does, so this is 5% more error there.
_AFFORDABLE = 0.025


class Median:
    """A committee's median prediction, as a criterion for a student."""

    def __init__(
        self,
        teachers: list[Candidate],
        validation: Validation,
        rng: np.random.RandomState,
        exaggeration: float = 1.0,
    ) -> None:
        self._validation, data = validation, validation.data
        # Without inputs, or from measured outputs, only the record itself is realistic.
        free = validation.horizon is None and data.is_input.any()
        self._stress = Stress(data, rng, exaggeration) if free else None
        outputs = np.array([self.predict(teacher) for teacher in teachers])
        self._median = np.median(outputs, axis=0)
        dispute = np.median((outputs - self._median) ** 2, axis=0)
        self._weight = validation.criterion(teachers[0].places).weight
        usual = dispute[: len(data.Y)].mean(axis=0) + 1e-300
        self._floor = _NEAR_ENOUGH * usual
        if self._stress:
            self._weight = 1 / (1 + _DISTRUST * dispute / usual)
            self._weight[: len(data.Y)] = 1

    def predict(self, candidate: Candidate) -> Floats:
        """Return a candidate's outputs on the distillation data."""
        if self._stress:
            return self._stress.simulate(candidate)
        segments, plant = self._validation.criterion(candidate.places).segments, candidate.predictor
        if candidate.initial:
            return candidate.trajectory(self._validation.data)[0]
        predicted = run(plant, segments, plant.blank_states(segments.n_segments))
        return tamed(predicted)

    def features(self, candidate: Candidate) -> Floats:
        """Return what a candidate's map is given on the distillation data."""
        if self._stress:
            return self._stress.prepared(candidate).features(self._stress.data)
        data = self._validation.data
        return (
            candidate.features(data) if candidate.initial else data.columns(candidate.places).table
        )

    def error(self, predicted: Floats) -> float:
        """Return a prediction's log mean square distance from the median."""
        squares = (self._weight * (predicted - self._median) ** 2).sum(axis=0)
        return log_error(squares / self._weight.sum(axis=0))

    def objective(self, student: Candidate) -> Objective:
        """Return the objective of coming near the median."""
        segments = self._validation.criterion(student.places).segments
        if self._stress:
            segments = self._stress.data.columns(student.places).windows(None).segments
            student = self._stress.prepared(student)
        elif student.initial:
            segments = self._validation.data.columns(student.places).windows(None).segments
        criterion = Criterion(segments, self._median, self._weight)
        return student.objective(criterion, alpha=_ALPHA, floor=self._floor)

    def teach(self, student: Candidate, work: float) -> Candidate:
        """Return a candidate trained towards the median."""
        n_steps = int(np.clip(work / student.step_cost(len(self._median)), _FEWEST_STEPS, _STEPS))
        solver = LevenbergMarquardt(self.objective(student), n_steps)
        record, trained = self._validation.criterion(student.places), student
        for point in solver:
            trained = trained.at(point)
            if solver.n_steps:  # the record's rows come first
                trained = trained.after_step(record.variance(point.predicted[: len(record.target)]))
        if student.initial and trained.initial:
            trained = trained.starting(trained.initial.values[: len(student.initial.mean)])
        return trained


def distil(
    teachers: list[Candidate],
    validation: Validation,
    check: BoundednessCheck,
    most: int,
    workers: Workers,
    budget: float,
) -> list[Candidate]:
    """Return an odd number of networks, at most `most`, whose median is near the teachers'."""
    training, test = (Median(teachers, validation, workers.rng, own) for own in (1.0, EXAGGERATION))
    able = [teacher for teacher in teachers if teacher.recipe.shape]
    typical = sorted(able, key=lambda c: test.error(test.predict(c)))[:_STUDENTS]
    taught = workers.map(
        lambda c, _: training.teach(c, budget / _STUDENTS), typical, "distillation"
    )
    networks = [*filter(check.admits, taught), *(teachers if most > 1 else able)]
    outputs, held_out = [test.predict(c) for c in networks], np.mean([c.held_out for c in teachers])

    def excess(chosen: list[int]) -> float:
        return test.error(np.median([outputs[i] for i in chosen], axis=0)) - held_out

    calm = [[i] for i, network in enumerate(networks) if not check.rings(network)]
    if calm and excess(alone := min(calm, key=excess)) < np.log(_AFFORDABLE):
        return [networks[alone[0]]]
    chosen: list[int] = []
    for size in range(1, min(most, len(networks) - 1 + len(networks) % 2) + 1):
        chosen = min(([*chosen, i] for i in range(len(networks)) if i not in chosen), key=excess)
        if size % 2 and excess(chosen) < np.log(_AFFORDABLE):
            break
    return sorted((networks[i] for i in chosen), key=lambda c: c.recipe.shape is None)
