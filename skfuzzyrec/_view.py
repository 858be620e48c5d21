"""One view of a bare regressor, a pipeline or a NARXRegressor, in the user's names and units."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ._dynamics import Dynamics
from ._embedding import Lagged
from ._jit import Floats
from ._model.recursion import Network, plant_values
from ._narx import NARXRegressor
from ._records.fill import Moments
from ._records.layout import Layout, Record
from ._records.tables import Table, default_names
from ._scalers import fold, scaling_of, steps_of, unscaled


class View(NamedTuple):
    """A fitted model, with any scalers folded into its plant."""

    model: Any
    regressor: Any  # the last step
    plant: Any  # one of our networks, or something with `predict`
    moments: Moments | None
    features: list[str]
    outputs: list[str]
    dynamics: Dynamics | None  # None if the model knows of no lags

    def dynamic(self) -> Dynamics:
        """Return the dynamics, for a task that needs them."""
        if self.dynamics is None:
            raise TypeError(
                "This needs to know the model's lags: pass a NARXRegressor, or a Pipeline with "
                "a NARXEmbedding or LagEmbedding."
            )
        return self.dynamics.recursive()

    def read(self, X: Any) -> tuple[Table, Record]:
        """Read a record."""
        table = Table(X)
        return table, self.dynamic().layout.read_outputs(table)[0]

    def rows(self, X: Any) -> Floats:
        """Return the plant's features for each row of the model's X, with gaps filled."""
        table = Table(X)
        if self.dynamics is not None:
            layout = self.dynamics.layout
            record = layout.read_outputs(table)[0]
            features = record.restored(layout.lags.table(record.signals, record.starts))
        elif table.library and hasattr(self.model, "feature_names_in_"):
            features = table.floats([table.position(name, "The model") for name in self.features])
        else:
            features = table.floats()
        if features.shape[1] != len(self.features):
            raise ValueError(
                f"X has {features.shape[1]} features; the model has {len(self.features)}."
            )
        return features if self.moments is None else self.moments.fill(features)

    def values(self, features: Floats) -> Floats:
        """Return f of each row of features."""
        if isinstance(self.plant, Network):
            return plant_values(self.plant, np.array(features, dtype=np.float64, order="C"))
        return np.reshape(self.plant.predict(features), (len(features), -1))


def view_of(model: Any) -> View:
    """Return the view of a fitted model, or of a search's best one."""
    model = getattr(model, "best_estimator_", model)
    check_is_fitted(model)
    steps = steps_of(model)
    at = next((i for i, step in enumerate(steps) if isinstance(step, Lagged)), None)
    if at is None:
        names = list(getattr(model, "feature_names_in_", default_names(model.n_features_in_)))
        plant, _, moments = fold(steps, np.ones(len(names)), np.zeros(len(names)))
        n_outputs = len(plant.frame.y_scale) if isinstance(plant, Network) else 1
        outputs = getattr(steps[-1], "_y_labels_", None) or [
            f"y{o}" * (n_outputs > 1) or "y" for o in range(n_outputs)
        ]
        return View(model, steps[-1], plant, moments, names, list(map(str, outputs)), None)

    lagged, wrapped = steps[at], isinstance(steps[at], NARXRegressor)
    layout, gain, offset = _in_user_units(lagged._layout_, steps[:at], model, wrapped)
    rest = steps_of(lagged.estimator_) if wrapped else steps[at + 1 :]
    if not rest:
        raise TypeError("The model ends with an embedding; it needs a regressor after that.")
    gain, offset = gain[layout.lags.signal], offset[layout.lags.signal]
    plant, noise, moments = fold(rest, gain, offset, len(layout.outputs))
    moments = moments or unscaled(lagged._moments_, gain, offset)
    errors = (
        lagged._last_errors_ if wrapped else np.zeros((len(layout.history), len(layout.outputs)))
    )
    dynamics = Dynamics(layout, plant, noise, moments, errors)
    outputs = [str(layout.labels[s]) for s in layout.outputs] or ["y"]
    return View(
        model, rest[-1], plant, moments, layout.lags.names(layout.labels), outputs, dynamics
    )


def _in_user_units(
    layout: Layout, before: list[Any], model: Any, wrapped: bool
) -> tuple[Layout, Floats, Floats]:
    """Return the layout of the user's own record, and the map from its signals to the step's.

    The user's signals are the record's columns, with the outputs in the target's units.
    """
    scaling = scaling_of(before, layout.n_columns)
    if scaling is None:
        raise TypeError(
            "Only scalers can be seen through; transform the record beforehand instead."
        )
    gain, offset = scaling[0][layout.columns], scaling[1][layout.columns]
    units, outputs = layout.units, layout.outputs
    if units is not None:
        units = np.array([units[0] * gain[outputs], units[0] * offset[outputs] + units[1]])
        # NARXRegressor works in the target's units itself; an embedding does not.
        own: Any = np.array([[1.0], [0.0]]) if wrapped else layout.units
        gain[outputs], offset[outputs] = 1 / own[0], -own[1] / own[0]
    names = getattr(model, "feature_names_in_", None)
    if before and names is not None:
        layout = layout._replace(
            labels=names[layout.columns].tolist(), library=layout.library or "pandas"
        )
    return layout._replace(units=units, history=(layout.history - offset) / gain), gain, offset
