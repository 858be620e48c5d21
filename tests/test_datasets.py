import numpy as np
import pytest
from numpy.testing import assert_allclose

from skfuzzyrec import NARXEmbedding, datasets


@pytest.mark.parametrize(
    ("data", "p"),
    [
        (datasets.make_chan(200, p=0.8, random_state=0), 0.8),
        (datasets.make_narendra(200, random_state=0), 0),
        (datasets.make_mackey_glass(200, noise=0.01, random_state=0), 0),
        (datasets.make_sinusoid(200), 0),
    ],
)
def test_the_true_plant_and_noise_give_the_record(data, p):
    features = NARXEmbedding(**data.lags).fit_transform(data.record, data.y)
    noise = data.innovations - p * np.roll(data.innovations, 1)
    assert_allclose((data.plant(features) + noise)[20:], data.y[20:], atol=1e-12)


def test_the_sinusoid():
    assert_allclose(
        datasets.make_sinusoid().y, np.sin(2 * np.pi * np.arange(1, 501) / 250), atol=1e-10
    )
