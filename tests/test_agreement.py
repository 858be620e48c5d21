"""On any record, forecast, predict, simulate and Stream agree, and none reads a later output."""

import copy
import functools

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from plants import narx, tank
from sklearn.linear_model import Ridge

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXRegressor, SVRNeuroFuzzyRegressor
from skfuzzyrec.streaming import Stream

N_TRAINED, N_LATER = 150, 70
INDEXES = {
    "numbers": pd.RangeIndex(300, name="k"),
    "seconds": pd.Index(0.5 * np.arange(300)),
    "minutes": pd.date_range("2026-03-29", periods=300, freq="min", tz="Europe/Berlin"),
    "working days": pd.bdate_range("2026", periods=300),
    "months": pd.period_range("2000-01", periods=300, freq="M"),
    "durations": pd.timedelta_range(0, periods=300, freq="10s"),
}
MODELS = {
    "foreign": narx(Ridge(), output_lags=[1, 3]),
    "noise": narx(SVRNeuroFuzzyRegressor(noise_order=2), delay=2),
    "states": NARXRegressor(
        AdaptiveSlopeMLPRegressor(), n_states=2, n_candidates=1, random_state=0
    ),
    "no settings": NARXRegressor(n_candidates=4, random_state=0),
}


def experiments(index, groups):
    frames = (
        tank(300, seed, 0.05).set_axis(INDEXES[index]).assign(run=g)
        for seed, g in enumerate(groups)
    )
    return list(frames)


@functools.cache
def fitted(model, index, groups):
    train = pd.concat(run.iloc[:N_TRAINED] for run in experiments(index, groups))
    return copy.deepcopy(MODELS[model]).set_params(group="run").fit(train, train.level)


@st.composite
def cases(draw):
    """A plant, and each experiment's later rows: with missing values, and perhaps after a hole."""
    key = [draw(st.sampled_from(list(own))) for own in (MODELS, INDEXES, ("a", "ab"))]
    rng, skip = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from([0, 5]))
    share, blocks = draw(st.sampled_from([0, 0.1])), []
    for run in experiments(*key[1:]):
        block = run.iloc[N_TRAINED + skip : N_TRAINED + skip + N_LATER].copy()
        block.loc[rng.random(N_LATER) < share, "level"] = np.nan
        block.loc[
            (rng.random(N_LATER) < share) & (np.arange(N_LATER) < 20) & (np.arange(N_LATER) > 0),
            "pump",
        ] = np.nan
        blocks.append(block)
    return copy.copy(fitted(*key)), blocks, skip == 0


@settings(max_examples=60)
@given(cases(), st.integers(1, 6), st.integers(30, 60))
def test_all_ways_to_run_a_model_agree(case, horizon, row):
    plant, blocks, continues = case
    X = pd.concat(blocks)
    ahead = plant.set_params(horizon=horizon).predict(X).reshape(len(blocks), -1)
    history, future = (
        pd.concat(b.iloc[rows] for b in blocks) for rows in (slice(row), slice(row, row + horizon))
    )
    forecast = plant.forecast(future, history=history).to_numpy().reshape(len(blocks), -1)
    assert_allclose(forecast[:, -1], ahead[:, row + horizon - 1], atol=1e-9)

    one_step = plant.set_params(horizon=1).predict(X).reshape(len(blocks), -1)
    for block, expected in zip(blocks, one_step, strict=True):
        stream, samples = Stream(plant, block.iloc[:row]), block.to_dict("records")
        streamed = [
            stream.prediction,
            *(stream.step(*samples[k : k + 2]) for k in range(row, N_LATER - 1)),
        ]
        assert_allclose(streamed, expected[row:], atol=1e-9)

    X = X.assign(pump=X.pump.bfill())
    free = plant.set_params(horizon=None).predict(X)
    if continues:
        assert_allclose(free, plant.forecast(X), atol=1e-9)
    elif all(block.level.iloc[: plant.warm_up_].notna().any() for block in blocks):
        late = np.tile(np.arange(N_LATER) >= plant.warm_up_, len(blocks))
        assert_allclose(free[late], plant.simulate(X)[late], atol=1e-9)


@settings(max_examples=60)
@given(cases(), st.sampled_from([1, 4, None]), st.integers(30, 60))
def test_no_way_reads_a_later_output(case, horizon, row):
    plant, blocks, _ = case
    X = pd.concat(blocks).assign(pump=lambda X: X.pump.ffill())
    depth = np.tile(np.arange(N_LATER), len(blocks))
    changed, same = X.assign(level=X.level + (depth >= row)), depth < row + (horizon or N_LATER)
    plant.set_params(horizon=horizon)
    assert_allclose(plant.predict(changed)[same], plant.predict(X)[same], rtol=1e-12)
    assert_allclose(plant.simulate(changed), plant.simulate(X), rtol=1e-12)
    future = changed[depth >= row]
    assert_allclose(
        *(
            plant.forecast(own, history=X[depth < row])
            for own in (future, future.drop(columns="level"))
        )
    )
