import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from sklearn.pipeline import make_pipeline

from skfuzzyrec import AdaptiveSlopeMLPRegressor, NARXEmbedding, SVRNeuroFuzzyRegressor
from skfuzzyrec.datasets import make_chan

matplotlib.use("agg")
settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],  # a first draw may have to compile
)
settings.load_profile("quick")


@pytest.fixture(params=[SVRNeuroFuzzyRegressor, AdaptiveSlopeMLPRegressor], ids=["rules", "mlp"])
def regressor(request):
    return request.param(random_state=0)


@pytest.fixture(scope="session")
def chan():
    return make_chan(p=0.8, random_state=0), make_chan(2000, p=0.8, random_state=1)


@pytest.fixture(scope="session")
def chan_pipeline(chan):
    return make_pipeline(NARXEmbedding(), SVRNeuroFuzzyRegressor()).fit(chan[0].record, chan[0].y)
