"""Learn a dynamic system from measurements, with scikit-learn estimators."""

from ._embedding import LagEmbedding, NARXEmbedding
from ._mlp import AdaptiveSlopeMLPRegressor
from ._model.results import DivergenceWarning
from ._narx import NARXRegressor
from ._neurofuzzy import SVRNeuroFuzzyRegressor
from .persistence import load, save

__version__ = "0.1.0"
__all__ = [
    "AdaptiveSlopeMLPRegressor",
    "DivergenceWarning",
    "LagEmbedding",
    "NARXEmbedding",
    "NARXRegressor",
    "SVRNeuroFuzzyRegressor",
    "load",
    "save",
]
