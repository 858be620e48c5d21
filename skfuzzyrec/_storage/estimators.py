"""An estimator as JSON: its class, its parameters and a section of what it has learnt."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from .._embedding import LagEmbedding, NARXEmbedding
from .._estimation.adaptation import PERIOD, Course
from .._mlp import AdaptiveSlopeMLPRegressor
from .._model.envelope import Envelope
from .._model.networks.warped import Warp
from .._narx import NARXRegressor
from .._neurofuzzy import SVRNeuroFuzzyRegressor
from .._records.categories import sources
from .._records.links import Links
from .._scalers import SCALERS
from .._sklearn import OUTPUT_CONFIG, learnt
from .models import (
    read_endings,
    read_excerpt,
    read_model,
    read_schema,
    write_endings,
    write_excerpt,
    write_model,
    write_schema,
)
from .networks import (
    read_learner,
    read_moments,
    read_network,
    read_noise,
    write_learner,
    write_moments,
    write_network,
    write_noise,
)
from .values import Section, decode, encode, need

Attributes = dict[str, Any]


class Codec(NamedTuple):
    """How a class's fitted attributes are kept."""

    # Public attributes that are kept as they are, named without their last underscore.
    public: tuple[str, ...] = ()
    write: Callable[[Any], Section] = lambda estimator: Section()
    read: Callable[[Section], Attributes] = lambda section: {}


def _write_regressor(model: Any) -> Section:
    warp, envelope = model._warp_, model._envelope_
    return Section(
        write_moments(model._moments_),
        network=write_network(model._net_),
        noise=write_noise(model._noise_),
        target_names=model._y_labels_,
        flat_target=model._flat_,
        categories=model._categories_,
        warp=warp and Section(features=warp.bent, gain=warp.gain, offset=warp.offset),
        envelope=envelope and Section(features=envelope.features, outputs=envelope.outputs),
    )


def _read_regressor(section: Section, kind: str) -> Attributes:
    need(section["network"]["kind"] == kind, "network")
    net = read_network(
        section["network"], len(sources(section.count("n_features_in"), section["categories"]))
    )
    fitted: Attributes = {}
    n_features, n_outputs = len(net.frame.center), len(net.frame.y_scale)
    if own := section.get("warp"):
        need(own["features"].shape == (n_features,) and own["features"].dtype == bool, "warp")
        fitted["_warp_"] = Warp(
            own["features"], own.floats("gain", n_features), own.floats("offset", n_features)
        )
    if own := section.get("envelope"):
        fitted["_envelope_"] = Envelope(
            own.floats("features", 2, n_features), own.floats("outputs", 2, n_outputs)
        )
    return fitted | {
        "_net_": net,
        "_noise_": read_noise(section["noise"], len(net.frame.y_scale)),
        "_moments_": read_moments(section, len(net.frame.center)),
        "_y_labels_": section["target_names"],
        "_flat_": section["flat_target"],
        "_categories_": section["categories"],
    }


def _write_rules(model: Any) -> Section:
    return Section(
        _write_regressor(model),
        rule_shares=model._shares_,
        target_links=model._links_.targets,
        column_links=model._links_.shifts,
        row_alone_network=model._alone_net_ and write_network(model._alone_net_),
        influential_features=model._influential_,
    )


def _read_rules(section: Section) -> Attributes:
    fitted = _read_regressor(section, "rules")
    net = fitted["_net_"]
    n_features, n_outputs = len(net.frame.center), len(net.frame.y_scale)
    links = Links(section.floats("target_links", None, 5), section.floats("column_links", None, 5))
    for own, n_sources in (links.targets, n_outputs), (links.shifts, n_features):
        need(((own[:, :2] >= 0) & (own[:, :2] < (n_features, n_sources))).all(), "links")
    need(len(links.targets) in (0, n_outputs), "links")
    if section["row_alone_network"]:
        fitted["_alone_net_"] = alone = read_network(section["row_alone_network"], n_features)
        fitted["_influential_"] = mask = section["influential_features"]
        need(len(alone.frame.y_scale) == n_outputs, "row_alone_network")
        need(mask.shape == (n_features,) and mask.dtype == bool, "influential_features")
    return fitted | {"_links_": links, "_shares_": section.floats("rule_shares", net.n_rules)}


def _write_perceptron(model: Any) -> Section:
    return Section(_write_regressor(model), learning=write_learner(model._learner_))


def _read_perceptron(section: Section) -> Attributes:
    fitted = _read_regressor(section, "perceptron")
    return fitted | {"_learner_": read_learner(section["learning"], fitted["_net_"])}


def _write_embedding(model: Any) -> Section:
    record, endings = write_schema(model._schema_), write_endings(model._endings_)
    excerpt = write_excerpt(model._excerpt_)
    return Section(write_moments(model._moments_), record=record, endings=endings, excerpt=excerpt)


def _read_embedding(section: Section) -> Attributes:
    schema = read_schema(section["record"])
    return {
        "_schema_": schema,
        "_excerpt_": read_excerpt(section.get("excerpt"), schema),
        "_endings_": read_endings(section["endings"], schema),
        "_moments_": read_moments(section, len(schema.lags.lag)),
    }


def _write_narx(model: Any) -> Section:
    return Section(
        record=write_schema(model._schema_),
        model=write_model(model._model_),
        excerpt=write_excerpt(model._excerpt_),
        rows_since_refit=model._course_.n_new,
        has_drifted=model._course_.drifts,
    )


def _read_narx(section: Section) -> Attributes:
    schema = read_schema(section["record"])
    n_new = section.count("rows_since_refit", 0, PERIOD) if "rows_since_refit" in section else 0
    return {
        "_schema_": schema,
        "_excerpt_": read_excerpt(section.get("excerpt"), schema),
        "_model_": read_model(section["model"], schema),
        "_course_": Course(n_new, bool(section.get("has_drifted"))),
    }


_COLUMNS = "n_features_in", "feature_names_in"
_TRAINED = *_COLUMNS, "n_incomplete", "n_iter"
_CURVES = "loss_curve", "slope_curve", "validation_scores", "errors"
_STATISTICS = (
    "scale",
    "mean",
    "var",
    "center",
    "max_abs",
    "min",
    "data_min",
    "data_max",
    "data_range",
)
CODECS: dict[type, Codec] = {
    SVRNeuroFuzzyRegressor: Codec((*_TRAINED, "support", "centers"), _write_rules, _read_rules),
    AdaptiveSlopeMLPRegressor: Codec((*_TRAINED, *_CURVES), _write_perceptron, _read_perceptron),
    NARXRegressor: Codec((*_TRAINED, "estimator", "outliers"), _write_narx, _read_narx),
    NARXEmbedding: Codec(_COLUMNS, _write_embedding, _read_embedding),
    LagEmbedding: Codec(_COLUMNS, _write_embedding, _read_embedding),
    Pipeline: Codec(),
    **dict.fromkeys(SCALERS, Codec((*_COLUMNS, *_STATISTICS, "n_samples_seen"))),
}
CLASSES = {kind.__name__: kind for kind in CODECS}


def write_estimator(estimator: Any) -> list[Any]:
    """Return an estimator as JSON data."""
    if type(estimator) not in CODECS:
        raise TypeError(
            f"save cannot hold a {type(estimator).__name__}: it takes this package's estimators, "
            "scikit-learn's linear scalers, and Pipelines of them. Use joblib or pickle for "
            "other models."
        )
    codec, known = CODECS[type(estimator)], learnt(estimator)
    section = Section(
        parameters=Section(estimator.get_params(deep=False)),
        output_container=vars(estimator).get(OUTPUT_CONFIG, {}).get("transform"),
    )
    encoded = encode(section, write_estimator)  # refuses a foreign step before its model is read
    if known:
        fitted = {name: known[f"{name}_"] for name in codec.public if f"{name}_" in known}
        encoded["fitted"] = encode(Section(fitted | codec.write(estimator)), write_estimator)
    return [type(estimator).__name__, encoded]


def read_estimator(data: Any) -> Any:
    """Return the estimator of some JSON data."""
    estimator = decode(data, _build)
    if type(estimator) not in CODECS:
        raise TypeError("it holds no estimator")
    return estimator


def _build(name: str, items: list[Section]) -> Any:
    if name not in CLASSES:
        raise ValueError(f"it names the unknown type {name!r}")
    (section,), codec = items, CODECS[CLASSES[name]]
    estimator = CLASSES[name](**section["parameters"])
    if section["output_container"]:
        estimator.set_output(transform=section["output_container"])
    if fitted := section.get("fitted"):
        vars(estimator).update(
            {f"{name}_": fitted[name] for name in codec.public if name in fitted}
        )
        vars(estimator).update(codec.read(fitted))
    return estimator
