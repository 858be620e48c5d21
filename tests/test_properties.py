"""What must hold for any record, tried on seeded random ones."""

import functools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from plants import narx, tank
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skfuzzyrec import (
    AdaptiveSlopeMLPRegressor,
    NARXEmbedding,
    SVRNeuroFuzzyRegressor,
    load,
    save,
)
from skfuzzyrec.inspection import extract_rules
from skfuzzyrec.kernels import bspline_kernel
from skfuzzyrec.streaming import Stream

OURS = [
    SVRNeuroFuzzyRegressor(noise_order=2, random_state=0),
    AdaptiveSlopeMLPRegressor(random_state=0),
]
seeds = st.integers(0, 10**6)


@functools.cache
def fitted(which, output_lags, delay):
    X = tank(200, noise=0.05)
    return narx([*OURS, Ridge()][which], output_lags=output_lags, delay=delay).fit(X, X.level)


def plants(last=2):
    return st.builds(fitted, st.integers(0, last), st.integers(1, 3), st.integers(0, 2))


@st.composite
def records(draw):
    X = tank(60, seed := draw(seeds), 0.05)
    lost = np.random.default_rng(seed).random(X.shape) < draw(st.sampled_from([0, 0.1]))
    return X.mask(lost)


@given(plants(), records(), st.integers(1, 5), st.integers(4, 50))
def test_the_future_never_changes_a_prediction(plant, X, horizon, row):
    changed = X.assign(level=X.level + (X.index >= row), pump=X.pump + (X.index >= row + horizon))
    before, after = (plant.set_params(horizon=horizon).predict(own) for own in (X, changed))
    assert_allclose(after[: row + horizon], before[: row + horizon], rtol=1e-12)


@given(st.sampled_from(OURS), records(), st.integers(0, 59))
def test_nor_does_it_in_a_pipeline(regressor, X, row):
    train = tank(100, noise=0.05)
    model = make_pipeline(NARXEmbedding(), clone(regressor)).fit(train, train.level)
    changed = X.assign(level=X.level + (X.index >= row))
    assert_allclose(model.predict(changed)[: row + 1], model.predict(X)[: row + 1], rtol=1e-12)


# The seed is fixed: on about one record in forty, training for a free run amplifies rounding.
@pytest.mark.parametrize(("horizon", "seed"), [(1, 0), (1, 1), (None, 0)])
@pytest.mark.parametrize("regressor", OURS, ids=["rules", "mlp"])
@pytest.mark.parametrize("column", ["pump", "level"])
@pytest.mark.parametrize("units", [(1e-6, 0), (1e6, 0), (1, 300)])
def test_units_do_not_matter(horizon, regressor, column, units, seed):
    X, (gain, offset) = tank(200, seed, 0.03), units
    other = X.assign(**{column: gain * X[column] + offset})
    plant = narx(regressor, horizon=horizon, n_candidates=4)
    expected, actual = (plant.fit(own, own.level).predict(own) for own in (X, other))
    assert_allclose((actual - offset) / gain if column == "level" else actual, expected, atol=1e-5)


@given(seeds, st.integers(1, 5), st.floats(0.05, 20))
def test_the_kernel_is_positive_semi_definite(seed, n_features, spacing):
    K = bspline_kernel(
        np.random.default_rng(seed).normal(size=(40, n_features)), knot_spacing=spacing
    )
    assert_array_equal(K, K.T)
    assert np.linalg.eigvalsh(K).min() > -1e-12


@given(seeds, st.floats(0.1, 30))
def test_the_rules_partition_unity(seed, reach):
    X = np.random.default_rng(seed).normal(size=(50, 4))
    net = fitted(0, 2, 1).estimator_._net_
    net = net._replace(theta=net.theta.copy())
    path, offsets = net.blocks().linear, net.blocks().weights
    path[:], offsets[:], offsets[:, 0] = 0, 0, 1  # every rule concludes one
    regressor = pickle.loads(pickle.dumps(fitted(0, 2, 1).estimator_))
    regressor._net_, X = net, net.frame.center + reach * X / 3
    total = (regressor.predict_plant(X) - net.frame.y_center) / net.frame.y_scale
    assert_allclose(total, np.minimum(net.strengths(X).sum(axis=1) / 0.01, 1), atol=1e-9)
    assert extract_rules(regressor, X).shares.sum() == pytest.approx(1)


@given(plants(), seeds)
def test_horizons_meet_at_both_ends(plant, seed):
    X = tank(60, seed)
    features = NARXEmbedding(output_lags=plant.output_lags, delay=plant.delay).fit_transform(
        X, X.level
    )
    n = np.isnan(features).any(axis=1).sum()
    start = n if isinstance(plant.estimator_, Ridge) else 0
    one_step = plant.set_params(horizon=1).predict(X)
    assert_allclose(
        one_step[n:], plant.estimator_.predict(features[start:])[n - start :], atol=1e-10
    )
    for horizon in 10**9, None:
        assert_allclose(
            plant.set_params(horizon=horizon).predict(X)[n:], plant.simulate(X)[n:], atol=1e-12
        )


@given(plants(), records(), st.integers(0, 58))
def test_streaming_equals_the_batch(plant, X, pickled_at):
    X.iloc[0, 1] = 1.5
    stream, rows, streamed = Stream(plant), X.to_numpy(), []
    for k in range(59):
        stream = pickle.loads(pickle.dumps(stream)) if k == pickled_at else stream
        streamed.append(stream.step(rows[k], rows[k + 1]))
    assert_allclose(streamed, plant.set_params(horizon=1).predict(X)[1:], atol=1e-9)


@given(plants(last=1), records(), st.sampled_from([1, 3, None]))
def test_saving_changes_nothing(tmp_path_factory, plant, X, horizon):
    path = tmp_path_factory.mktemp("model") / "plant.skfr"
    save(plant.set_params(horizon=horizon), path)
    assert_array_equal(load(path).predict(X), plant.predict(X))
