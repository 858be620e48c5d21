"""A few generated plants, and the cases that tempt a fit to go wrong. `benchmarks/` has many."""

import cases
import pandas as pd
import pytest
from generated.draws import WARM_UP, draw
from generated.scoring import TOO_LARGE, best_arx, errors_of

from skfuzzyrec import NARXRegressor

SMALL = {"rows": 600, "runs": 1, "inputs": 1, "outputs": 1, "extra": "none", "fault": "none"}
SMALL |= {"loop": "open", "excitation": "steps", "noise": "white", "noise level": 0.03}
SMALL |= {"dynamics": "two lags", "nonlinearity": "after", "shape": "saturating", "together": "no"}
KINDS = [
    {
        "dynamics": "lag",
        "nonlinearity": "product",
        "extra": "idle",
        "excitation": "filtered noise",
        "rows": 1500,
    },
    {"dynamics": "equations", "noise": "drifting", "fault": "frozen"},
    {"dynamics": "resonance", "extra": "computed", "fault": "shutdown", "runs": 3},
    {"dynamics": "lag", "loop": "large moves", "noise": "coloured", "nonlinearity": "none"},
]


def test_a_seed_gives_one_draw():
    pd.testing.assert_frame_equal(draw(3).train, draw(3).train)


def test_least_squares_is_exact_on_a_linear_plant_without_noise():
    errors = best_arx(draw(0, **SMALL | {"nonlinearity": "none", "noise level": 0.0}))
    assert max(errors) < 1e-6


@pytest.mark.parametrize("axes", KINDS, ids=lambda axes: ", ".join(map(str, axes.values())))
def test_a_small_draw_is_learnt(regressor, axes):
    own = draw(0, **SMALL | axes)
    plant = NARXRegressor(regressor, group="run").fit(own.train, own.train[own.outputs])
    errors = errors_of(lambda record: plant.simulate(record, warm_up=WARM_UP), own)
    # An unmeasured load leaves a loop's level in doubt, but not its response.
    assert (errors.step if "loop" in axes else errors.free_run) < TOO_LARGE
    assert plant.delay_.keys() == own.dead_times.keys()


@pytest.mark.parametrize("name", cases.CASES)
def test_a_tempting_case_comes_out_right(name):
    figure, is_right = cases.verdict(name, None, seed=2)
    assert is_right, figure
