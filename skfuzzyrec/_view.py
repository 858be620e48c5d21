"""One view of a bare regressor, a pipeline or a NARXRegressor, in the user's names and units."""

import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._embedding import Lagged
from ._estimation.family import Scaling
from ._jit import Floats, Ints
from ._model.member import Member
from ._model.model import Model
from ._model.predictor import Predictor, Wiring
from ._narx import NARXRegressor
from ._records.categories import coded, coded_labels
from ._records.endings import Endings
from ._records.fill import Moments
from ._records.record import Record
from ._records.schema import Schema
from ._records.tables import Table, default_names
from ._scalers import are_linear, fold, scaling_of, steps_of


class Part(NamedTuple):
    """One of a model's maps, with any scalers folded in, and the names of its ends."""

    net: Any
    features: list[str]
    outputs: list[str]  # the model's, then the next hidden states
    moments: Moments | None  # of the features


class View(NamedTuple):
    """A fitted estimator, as the tools see it."""

    estimator: Any
    regressor: Any  # its last step
    parts: list[Part]  # one for each member of the model
    outputs: list[str]
    model: Model | None  # None if the estimator knows of no lags
    excerpt: Record | None = None  # of the training record

    @property
    def features(self) -> list[str]:
        """The names of all the lagged signals, then of all the hidden states."""
        if self.model is None:
            return self.parts[0].features
        lags = self.model.schema.lags.names(self.model.schema.labels)
        hidden = zip(self.parts, self.model.members, strict=True)
        return lags + [name for part, m in hidden for name in part.features[len(m.lags.lag) :]]

    def dynamic(self) -> Model:
        """Return the model, for a task that needs one."""
        if self.model is None:
            raise TypeError(
                "This needs to know the model's lags: pass a NARXRegressor, or a Pipeline with "
                "a NARXEmbedding or LagEmbedding."
            )
        self.model.schema.check_feedback()
        return self.model

    def read(self, X: Any) -> tuple[Table, Record]:
        """Read a record."""
        table, record, _ = self.dynamic().read(X)
        return table, record

    def places(self, index: int) -> Ints:
        """Return where one part's features stand among all the `features`."""
        if len(self.parts) == 1:
            return np.arange(len(self.features))
        return np.array([self.features.index(name) for name in self.parts[index].features])

    def rows(self, X: Any, index: int = 0) -> Floats:
        """Return a part's features for each row of the estimator's X, with gaps filled."""
        table, part = Table(X), self.parts[index]
        if self.model is not None:
            record = self.model.read(table)[1]
            return record.restored(self.model.features(index, record))
        table = coded(table, _names(self.estimator), getattr(self.estimator, "_categories_", {}))
        if table.library and hasattr(self.estimator, "feature_names_in_"):
            features = table.floats([table.position(name, "The model") for name in part.features])
        else:
            features = table.floats()
        if features.shape[1] != len(part.features):
            raise ValueError(
                f"X has {features.shape[1]} features; the model has {len(part.features)}."
            )
        return features if part.moments is None else part.moments.fill(features)


def view_of(estimator: Any) -> View:
    """Return the view of a fitted estimator, or of a search's best one."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    check_is_fitted(estimator)
    steps = steps_of(estimator)
    at = next((i for i, step in enumerate(steps) if isinstance(step, Lagged)), None)
    if at is None:
        return _static_view(estimator, steps)
    before, lagged, after = steps[:at], steps[at], steps[at + 1 :]
    if not are_linear(before):
        raise TypeError(
            "Only scalers can be seen through; transform the record beforehand instead."
        )
    schema, scaling = _in_user_units(lagged, before, estimator)
    if isinstance(lagged, NARXRegressor):
        model, regressor = _behind(lagged._model_, schema, scaling), steps_of(lagged.estimator_)[-1]
    elif after:
        model, regressor = _pipeline_model(lagged, after, schema, scaling), after[-1]
    else:
        raise TypeError("The model ends with an embedding; it needs a regressor after that.")
    outputs = [str(schema.labels[s]) for s in schema.outputs] or ["y"]
    if excerpt := lagged._excerpt_:
        excerpt = excerpt._replace(signals=scaling.inverse.apply(excerpt.signals))
    return View(estimator, regressor, _parts(model, outputs), outputs, model, excerpt)


def with_networks(estimator: Any, model: Model) -> Any:
    """Return a copy of an estimator, with the networks of a changed model from its view."""
    estimator, before = copy.deepcopy(estimator), view_of(estimator).dynamic()
    pairs = zip(before.members, model.members, strict=True)
    changes = [(old.predictor.net, new.predictor.net) for old, new in pairs]
    steps_of(estimator)[-1]._change_networks(changes)
    return estimator


def _names(estimator: Any) -> list[str]:
    return list(getattr(estimator, "feature_names_in_", default_names(estimator.n_features_in_)))


def _static_view(estimator: Any, steps: list[Any]) -> View:
    names = coded_labels(_names(estimator), getattr(estimator, "_categories_", {}))
    net, noise, moments = fold(steps, scaling_of([], len(names)))
    n_outputs = len(noise.reach) if noise else 1
    labels = getattr(steps[-1], "_y_labels_", None)
    outputs = list(map(str, labels or [f"y{o}" * (n_outputs > 1) or "y" for o in range(n_outputs)]))
    return View(estimator, steps[-1], [Part(net, names, outputs, moments)], outputs, None)


def _parts(model: Model, outputs: list[str]) -> list[Part]:
    parts, first = [], 1
    for member in model.members:
        states = [f"state{first + i}" for i in range(member.predictor.n_hidden)]
        features = member.lags.names(model.schema.labels) + [f"{name}[k]" for name in states]
        ends = outputs + [f"{name}[k+1]" for name in states]
        parts.append(Part(member.predictor.net, features, ends, member.feature_moments))
        first += len(states)
    return parts


def _in_user_units(lagged: Lagged, before: list[Any], estimator: Any) -> tuple[Schema, Scaling]:
    """Return the schema of the user's own record, and the map from its signals to the step's.

    The user's signals are the record's columns, with the outputs in the target's units.
    """
    schema = lagged._schema_
    gain, offset = (part[schema.columns] for part in scaling_of(before, schema.n_columns))
    units, outputs = schema.units, schema.outputs
    if units is not None:
        units = np.array([units[0] * gain[outputs], units[0] * offset[outputs] + units[1]])
        # NARXRegressor works in the target's units itself; an embedding does not.
        own: Any = np.array([[1.0], [0.0]]) if isinstance(lagged, NARXRegressor) else schema.units
        gain[outputs], offset[outputs] = Scaling(*own).inverse
    names = getattr(estimator, "feature_names_in_", None)
    if before and names is not None:
        labels = names[schema.columns].tolist()
        schema = schema._replace(
            labels=labels, column_labels=names.tolist(), library=schema.library or "pandas"
        )
    leaps = schema.leaps / np.abs(scaling_of(before, schema.n_columns).gain[schema.columns])
    return schema._replace(units=units, leaps=leaps), Scaling(gain, offset)


def _behind(model: Model, schema: Schema, scaling: Scaling) -> Model:
    """Return the model that takes the signals before a scaling of its inputs."""
    members = []
    for member in model.members:
        gain, offset = (part[member.lags.signal] for part in scaling)
        hidden = np.zeros(member.predictor.n_hidden)
        net = member.predictor.net.behind(np.append(gain, hidden + 1), np.append(offset, hidden))
        predictor, moments = member.predictor._replace(net=net), member.moments.behind(gain, offset)
        members.append(member._replace(predictor=predictor, moments=moments))
    endings = _unscaled(model.endings, scaling)
    return model._replace(schema=schema, members=tuple(members), endings=endings)


def _unscaled(endings: Endings, scaling: Scaling) -> Endings:
    return {
        key: own._replace(
            history=own.history._replace(signals=scaling.inverse.apply(own.history.signals))
        )
        for key, own in endings.items()
    }


def _pipeline_model(embedding: Any, after: list[Any], schema: Schema, scaling: Scaling) -> Model:
    """Return the model of an embedding and the steps after it."""
    of_lags = Scaling(*(part[schema.lags.signal] for part in scaling))
    known = embedding._moments_.behind(*of_lags)
    net, noise, moments = fold(after, of_lags, known.deviation)
    n_outputs = len(noise.reach) if noise else len(schema.outputs)
    feedback = schema.wired(schema.lags)
    predictor = Predictor.of(net, Wiring.of(n_outputs, feedback), n_outputs, noise)
    member = Member(schema.lags, moments or known, predictor)
    return Model.of_lags(schema, member, _unscaled(embedding._endings_, scaling))
