import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from skfuzzyrec import AdaptiveSlopeMLPRegressor as MLP

ALGORITHMS = ["bp", "bpas", "dbd", "fadbd"]
PLAIN = {"skip": False, "newton": False, "standardize": False, "random_state": 0}


def data(n=200, n_outputs=2):
    X = np.random.default_rng(0).uniform(-1, 1, (n, 3))
    return X, np.c_[0.4 * np.sin(3 * X[:, 0]) * X[:, 1] + 0.5, 0.3 * X[:, 2] ** 2 + 0.2][
        :, :n_outputs
    ]


def plain_pass(model, X, Y):
    """Equations (1) to (4) and (A.5), (A.6), one sample at a time."""
    W = [np.vstack(pair) for pair in zip(model.intercepts_, model.coefs_, strict=True)]
    slopes, eta = model.slopes_, model.learning_rate_init
    rates, trends, errors = [np.full(w.shape, eta) for w in W], [0 * w for w in W], []
    tanh = model.activation == "tanh"
    for x, y in zip(X, Y, strict=True):
        inputs, nets = [], []
        for i, w in enumerate(W):
            inputs.append(np.append(1, x))
            nets.append(x := inputs[-1] @ w)
            if i < len(slopes):
                x = (np.tanh if tanh else expit)(slopes[i] * x)
        errors.append(back := y - x)
        for i in reversed(range(len(W))):
            delta = back * (
                slopes[i] * (1 - x**2 if tanh else x * (1 - x)) if i < len(slopes) else 1
            )
            back, x, D = W[i][1:] @ delta, inputs[i][1:], -np.outer(inputs[i], delta)
            if "dbd" in model.algorithm:
                rates[i] += np.select(
                    [trends[i] * D > 0, trends[i] * D < 0], [eta / 30, -0.1 * rates[i]]
                )
                trends[i] = 0.3 * D + 0.7 * trends[i]
            W[i] -= rates[i] * D
            if model.algorithm in ("bpas", "fadbd") and i < len(slopes):
                slopes[i] += model.slope_rate * delta * nets[i] / slopes[i]
    return np.array(errors), W, slopes


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("activation", "nonlinear"), [("tanh", False), ("tanh", True), ("logistic", True)]
)
def test_per_sample_rules_are_the_papers(algorithm, activation, nonlinear):
    X, Y = data()
    options = {"algorithm": algorithm, "nonlinear_output": nonlinear, "slope_rate": 0.2}
    model = MLP((9, 4), activation, learning_rate_init=0.05, **options, **PLAIN)
    model.partial_fit(np.full((1, 3), np.nan), Y[:1])  # only draws the weights
    errors, W, slopes = plain_pass(model, X, Y)
    assert_allclose(model.partial_fit(X, Y).errors_, errors, atol=1e-12)
    assert_allclose(model.coefs_[0], W[0][1:], atol=1e-12)
    assert_allclose(np.hstack(model.slopes_), np.hstack(slopes), atol=1e-12)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("options", [PLAIN | {"nonlinear_output": True}, {"random_state": 0}])
def test_isomorphic_networks_make_the_same_errors(algorithm, options):
    X, Y = data(1000)
    model = MLP((5, 3), algorithm=algorithm, learning_rate_init=0.05, **options).partial_fit(
        X[:50], Y[:50]
    )
    slopes = [np.linspace(0.7, 3.3, len(own)) for own in model.slopes_]
    twin, referent = model.with_slopes(slopes), model.to_referent()
    assert_allclose(referent.coefs_[0], twin.coefs_[0] * slopes[0])
    assert_array_equal(np.hstack(referent.slopes_), 1)
    assert_allclose(referent.with_slopes(model.slopes_).coefs_[1], model.coefs_[1])
    for other in twin, referent, model:
        other.partial_fit(X[50:], Y[50:])
    assert np.abs(twin.errors_ - model.errors_).max() < 1e-12
    assert np.abs(referent.errors_ - model.errors_).max() < 1e-12


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_the_exposed_weights_give_the_prediction(activation):
    X, Y = data()
    X, Y = 50 * X + 300, 7 * Y - 2
    model = MLP((10, 3), activation, random_state=0).fit(X, Y)
    X = hidden = np.vstack([X, 30 * X])  # far into saturation too
    for coef, intercept, slope in zip(model.coefs_, model.intercepts_, model.slopes_, strict=False):
        hidden = (np.tanh if activation == "tanh" else expit)(slope * (hidden @ coef + intercept))
    expected = hidden @ model.coefs_[-1] + model.intercepts_[-1] + X @ model.skip_coef_
    assert_allclose(model.predict(X), expected, atol=1e-10)


def test_the_online_filter_is_causal_and_needs_no_scaling():
    X, Y = data(3000, 1)
    whole = MLP(random_state=0, learning_rate_init=0.03).partial_fit(X, Y[:, 0])
    assert whole.errors_[-500:].std() < 0.3 * Y.std()
    pieces, errors = MLP(random_state=0, learning_rate_init=0.03), []
    for rows in np.split(np.arange(3000), [1, 2, 50]):
        errors.append(pieces.partial_fit(1e4 * X[rows] + 300, 1e-3 * Y[rows, 0] + 5).errors_)
    assert_allclose(1e3 * np.hstack(errors)[1:], whole.errors_[1:], atol=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"newton": False}, {"skip": False}, {"nonlinear_output": True}]
)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_fit_learns(options, algorithm):
    X, Y = data(600)
    model = MLP(algorithm=algorithm, random_state=0, **options).fit(X[:400], Y[:400])
    assert model.score(X[400:], Y[400:]) > (0.7 if "newton" in options else 0.99)
    assert model.loss_curve_[-1] < model.loss_curve_[0]
    assert np.any(model.slopes_[0] != 1) == (algorithm in ("bpas", "fadbd"))


@pytest.mark.parametrize("rate", [10, 1e6, 1e300])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_recovers_from_a_huge_learning_rate(rate, algorithm):
    X, Y = data(400, 1)
    assert (
        MLP(algorithm=algorithm, learning_rate_init=rate, random_state=0).fit(X, Y).score(X, Y)
        > 0.9
    )


def test_a_diverging_update_says_so_and_changes_nothing():
    X, Y = data()
    model = MLP(**PLAIN).partial_fit(X, Y)
    before = model.predict(X)
    with pytest.raises(FloatingPointError, match="diverged"):
        model.partial_fit(X, 1e300 * Y)
    assert_array_equal(model.predict(X), before)


def test_early_stopping_holds_out_the_end():
    X, Y = data(100, 1)
    options = {"early_stopping": True, "validation_fraction": 0.2, "random_state": 0}
    model = MLP(**options).fit(X, Y)
    assert max(model.validation_scores_) == pytest.approx(model.score(X[80:], Y[80:]))
    assert_array_equal(
        model.loss_curve_[:10], MLP(random_state=0).fit(X[:80], Y[:80]).loss_curve_[:10]
    )


def test_a_large_network_skips_newton_or_is_refused():
    X, Y = data()
    assert len(MLP((100, 100), max_iter=3).fit(X, Y).loss_curve_) == 3
    with pytest.raises(ValueError, match="too many for Newton"):
        MLP((100, 100), newton=True).fit(X, Y)
    with pytest.raises(ValueError, match="too many to hold"):
        MLP((10**6, 10**6)).fit(X, Y)
