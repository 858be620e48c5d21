import hashlib
import json
import os
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from plants import mixer, narx, tank
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVR

from skfuzzyrec import (
    AdaptiveSlopeMLPRegressor,
    LagEmbedding,
    NARXEmbedding,
    NARXRegressor,
    SVRNeuroFuzzyRegressor,
    load,
    save,
)
from skfuzzyrec.inspection import extract_rules

FIXTURES = Path(__file__).parent / "fixtures"
X = tank(120).set_axis(pd.date_range("2024", periods=120, freq="min", tz="Europe/Berlin"))


@pytest.fixture
def path(tmp_path):
    save(narx().fit(X, X.level), tmp_path / "plant.skfr")
    return tmp_path / "plant.skfr"


def test_round_trips_are_exact(regressor, path):
    embedding = NARXEmbedding(input_lags={"pump": range(1, 3)}, fill="estimate").set_output(
        transform="pandas"
    )
    for model in (
        regressor,
        make_pipeline(embedding, regressor),
        make_pipeline(LagEmbedding(), regressor),
        narx(regressor, horizon=3, n_candidates=1, random_state=np.random.RandomState(0)),
    ):
        expected = model.fit(X[:100], X.level[:100]).predict(X[100:])
        save(model, path)
        joblib.dump(model, path.with_suffix(".joblib"))
        for twin in (
            load(path),
            pickle.loads(pickle.dumps(model)),
            joblib.load(path.with_suffix(".joblib"), mmap_mode="r"),
        ):
            assert_array_equal(twin.predict(X[100:]), expected)
    pd.testing.assert_series_equal(load(path).forecast(1), model.forecast(1))


@settings(max_examples=40)
@given(
    kind=st.sampled_from([SVRNeuroFuzzyRegressor, AdaptiveSlopeMLPRegressor]),
    scaler=st.sampled_from([None, StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler]),
    wrapping=st.sampled_from(["bare", "embedded", "dynamic", "dynamic, in a pipeline"]),
    horizon=st.sampled_from([1, 3, None, "auto"]),
    structure=st.sampled_from([{}, {"output_lags": 2}, {"output_lags": 2, "n_states": 2}]),
    outputs=st.sampled_from(["p", ["p", "q"]]),
    form=st.sampled_from([np.asarray, pd.DataFrame]),
)
def test_whatever_is_saved_is_loaded(
    kind, scaler, wrapping, horizon, structure, outputs, form, tmp_path_factory
):
    record, path = mixer(200), tmp_path_factory.mktemp("models") / "plant.skfr"
    train, test, y = form(record[:150]), form(record[150:]), record[outputs][:150]
    steps = [*([scaler()] if scaler else []), kind(random_state=0)]
    if wrapping.startswith("dynamic"):
        inner = steps[0] if len(steps) == 1 and wrapping == "dynamic" else make_pipeline(*steps)
        model = NARXRegressor(inner, horizon=horizon, n_candidates=1, **structure)
    else:
        model = make_pipeline(*([NARXEmbedding()] if wrapping == "embedded" else []), *steps)
    save(model.fit(train, y), path)
    twin = load(path)
    assert repr(twin) == repr(model)
    for method in filter(lambda name: hasattr(model, name), ["predict", "simulate", "forecast"]):
        assert_array_equal(getattr(twin, method)(test), getattr(model, method)(test))
    first = path.read_bytes()
    save(twin, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    ("version", "name"), [(2, "rules"), (2, "mlp"), (2, "noise"), (3, "rules"), (3, "mlp")]
)
def test_files_of_each_version_give_what_they_gave(version, name):
    record = pd.read_csv(FIXTURES / f"version{version}.csv")
    plant, X = load(FIXTURES / f"version{version}_{name}.skfr"), record[["u", "y"]]
    assert_allclose(plant.predict(X), record[f"{name} predict"], atol=1e-8)
    assert_allclose(plant.simulate(X), record[f"{name} simulate"], atol=1e-8)
    assert_allclose(plant.forecast(X[["u"]]), record[f"{name} forecast"], atol=1e-8)


@pytest.mark.parametrize("name", ["physics", "table"])
def test_the_optional_fields_of_version_2_give_what_they_gave(name):
    table = pd.read_csv(FIXTURES / "version2_optional.csv")
    model = load(FIXTURES / f"version2_{name}.skfr")
    assert_allclose(model.predict(table[list(model.feature_names_in_)]), table[name], atol=1e-8)


def test_an_online_filter_goes_on_after_loading(path):
    model = AdaptiveSlopeMLPRegressor(algorithm="fadbd").partial_fit(X[["pump"]], X.level)
    save(model, path)
    assert_array_equal(
        *(own.partial_fit(X[["pump"]], X.level).errors_ for own in (load(path), model))
    )


@pytest.mark.parametrize("name", ["rules", "mlp"])
def test_version_1_files_still_open(name):
    expected = pd.read_csv(FIXTURES / "version1.csv")
    model = load(FIXTURES / f"version1_{name}.skfr")
    record = expected[["pump", "level"]]
    assert_allclose(model.predict(record), expected[name], rtol=1e-10)
    if name == "rules":
        assert extract_rules(model).shares.sum() == pytest.approx(1) and len(model.forecast(1)) == 1
    else:
        assert np.isfinite(
            model[-1].partial_fit(model[0].transform(record)[2:], record.level[2:]).errors_
        ).all()


@pytest.mark.filterwarnings("ignore:The inputs have missing samples")
@pytest.mark.parametrize("name", ["noise", "ahead", "free", "pipeline", "lags"])
def test_version_1_files_of_every_kind_give_what_they_gave(name):
    table = pd.read_csv(FIXTURES / "version1_kinds.csv", index_col="time", parse_dates=True)
    model = load(FIXTURES / f"version1_{name}.skfr")
    record = table[list(model.feature_names_in_)]
    later = record.shift(freq="1D")
    results = {"continued": model.predict(record), "predict": model.predict(later)}
    if isinstance(model, NARXRegressor):
        if model.horizon is None:  # a continuing free run is now a forecast
            assert_allclose(results.pop("continued")[:20], model.forecast(record[:20]))
        results |= {"simulate": model.simulate(later), "forecast": model.forecast(record.fillna(0))}
    for job, result in results.items():
        expected = table.filter(like=f"{name} {job} ")
        # In release 0.1, the missing input of row 20 changed the estimate of warm-up row 1.
        rows = np.arange(30) != (1 if job == "predict" and name in ("ahead", "free") else -1)
        assert_allclose(np.reshape(result, (30, -1))[rows], expected[rows], atol=1e-10, err_msg=job)


def rewritten(content, edit):
    """Edit the body, and give it a matching header."""
    body = edit(content.split(b"\n", 1)[1])
    return (
        b"skfuzzyrec-model 2 %d %s\n" % (len(body), hashlib.sha256(body).hexdigest().encode())
        + body
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[:-10], "truncated"),
        (lambda content: content[:25], "truncated"),
        (lambda content: b"", "not a skfuzzyrec model"),
        (lambda content: pickle.dumps(SVR()), "not a skfuzzyrec model"),
        (lambda content: content.replace(b"model 3", b"model 4", 1), "version 4, newer"),
        (lambda content: content + b" ", "oversized"),
        (lambda content: content.replace(b"level", b"lever"), "damaged"),
        (
            lambda content: rewritten(content, lambda body: json.dumps(["Popen", {}, {}]).encode()),
            "unknown type",
        ),
        (lambda content: rewritten(content, lambda body: b"[" * 10**5), "valid model"),
        (
            lambda content: rewritten(
                content, lambda body: body.replace(b'"n_features_in":', b'"n_features_in":9')
            ),
            "do not fit",
        ),
    ],
)
def test_a_bad_file_is_told(path, spoil, cause):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=cause):
        load(path)


def test_a_huge_file_is_refused_unread(path):
    path.write_bytes(b"skfuzzyrec-model 1 %d %s\n" % (2**31, b"0" * 64))
    os.truncate(path, 2**31 + 200)
    with pytest.raises(ValueError, match="oversized"):
        load(path)


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(TypeError, match="cannot hold a SVR"):
        save(narx(SVR()), path)

    def full(_):
        raise OSError("disk full")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="disk full"):
        save(narx(), path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]
