"""What the two regressors share: the treatment of incomplete rows, outputs and scores."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state

from ._estimation.family import Family, Fit, ScaledFamily, Scaling, TableFamily
from ._estimation.identification import identify
from ._estimation.one_step.samples import Progress, Samples
from ._estimation.search.workers import Workers
from ._estimation.tables.fitting import fit_table
from ._estimation.task import Goal, Task
from ._jit import Bools, Floats
from ._model.envelope import Envelope
from ._model.model import Model
from ._model.networks.protocol import Change, changed_alike
from ._model.networks.warped import Warp
from ._model.noise import Noise, silence
from ._records.categories import Categories, coded, find_categories
from ._records.fill import Moments, complete_rows, moments
from ._records.links import find_links
from ._records.tables import Table, read_target, read_weights
from ._sklearn import Trainable, fitting, read_columns, serial_blas


class NetworkRegressor(RegressorMixin, Trainable):
    """A regressor made of a plant network and a noise network."""

    random_state: Any
    _net_: Any
    _noise_: Noise
    _moments_: Moments
    _categories_: Categories = {}
    _warp_: Warp | None = None  # the network and its moments are of the warped features
    _envelope_: Envelope | None = None

    @fitting
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model, leaving out the rows that hold a NaN.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features, in any units.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's relative importance. Zero is the same as leaving the row out.

        Returns
        -------
        self
        """
        samples = self._read_training(X, y, sample_weight)
        with self._reporting(X, y, partial(self._snapshot, samples)) as report, serial_blas():
            self._keep(fit_table(self._family(), samples, report.progress))
        return self

    def predict_plant(self, X: ArrayLike) -> Floats:
        """Return f(X): the prediction without a noise term, for each row on its own.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features. A NaN is replaced by its conditional mean given the rest of its row.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        X, complete = self._read(X)[1:]
        return self._shaped(self._net_.values(X if complete else self._moments_.fill(X)))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R2 on the rows that hold no NaN.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's importance.

        Returns
        -------
        float
        """
        table, features, _ = self._read(X)
        Y, weight = read_target(y, table)[0], read_weights(sample_weight, table)
        return score_rows(Y, self.predict(X), weight, complete_rows(features, Y))

    def _read(self, X: Any, reset: bool = False) -> tuple[Table, Floats, bool]:
        """Return X as a table and as a matrix, and whether that is free of NaN."""
        table = read_columns(self, X, reset)
        if reset:
            self._categories_ = find_categories(table)
        if self._categories_:
            table = coded(
                table, getattr(self, "feature_names_in_", table.labels), self._categories_
            )
        X = table.floats()
        return table, self._warp_.apply(X) if self._warp_ else X, not table.has_gaps

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> Samples:
        table, X, _ = self._read(X, reset=True)
        Y, self._y_labels_, self._flat_ = read_target(y, table)
        weight, complete = read_weights(sample_weight, table), complete_rows(X, Y)
        self.n_incomplete_ = int(np.count_nonzero(~complete))
        if not np.any(complete & (weight > 0)):
            empty = [table.labels[j] for j in np.flatnonzero(np.isnan(X).all(axis=0))]
            cause = f"columns {empty} hold nothing else" if empty else "in X or in y"
            raise ValueError(
                f"Every row with a positive weight holds a NaN: {cause}. Drop or fill them."
            )
        return Samples.of(X, Y, weight)

    def _family(self) -> TableFamily:
        """Return the parameters, in the form that estimation takes."""
        raise NotImplementedError

    def _keep(self, fit: Fit) -> None:
        self._net_, self._noise_, self._moments_ = fit.net, fit.noise, fit.moments
        for name, value in fit.attributes.items():
            setattr(self, name, value)

    def _change_networks(self, changes: list[Change]) -> None:
        self._net_, self._envelope_ = changed_alike(self._net_, changes[0]), None

    def _held(self, X: Floats, predicted: Floats) -> Floats:
        """Return predictions in y's shape, and within the envelope."""
        return self._shaped(self._envelope_.hold(X, predicted) if self._envelope_ else predicted)

    def _snapshot(self, samples: Samples, step: Any) -> dict[str, Any] | None:
        """Return what it takes to predict with the network of a step in training."""
        net = getattr(step, "net", None)
        if net is None or len(net.frame.center) != samples.X.shape[1]:
            return None
        noise = getattr(step, "noise", silence(samples.Y.shape[1]))
        fitted = {"_net_": copy.deepcopy(net), "_noise_": noise, "_moments_": moments(samples.X)}
        return fitted | {
            "_links_": find_links(samples.X, samples.Y),
            "_warp_": getattr(step, "warp", None),
        }

    def _shaped(self, Y: Floats) -> Floats:
        return Y[:, 0] if self._flat_ else Y

    @fitting
    def _identify(
        self,
        task: Task,
        goal: Goal,
        learn_scaling: Callable[[Floats], Scaling] | None,
        progress: Progress,
    ) -> Model:
        """Return a record's dynamic model, and become its network: the hook of `NARXRegressor`.

        `learn_scaling` fits any scalers that stand before this regressor.
        """
        family: Family = (
            ScaledFamily(self._family(), learn_scaling) if learn_scaling else self._family()
        )
        with self._reporting() as report:

            def both(items: Any, name: str, most: int) -> Any:
                return progress(report.progress(items, name, most), name, most)

            workers = Workers(check_random_state(self.random_state), goal.n_threads, both)
            model, fit, samples = identify(family, task, goal, workers)
            scaling = learn_scaling(samples.X) if learn_scaling else None
            self._keep(scaling.inverse.fold_fit(fit) if scaling else fit)
            self.n_features_in_ = samples.X.shape[1]
            self.n_incomplete_ = len(task.Y) - len(samples.X)
            self._y_labels_ = None
            self._flat_ = task.schema.flat and len(fit.net.frame.y_scale) == 1
            if len(fit.net.frame.y_scale) == samples.Y.shape[1]:  # hidden states have no targets
                report.data.update(
                    X=scaling.apply(samples.X) if scaling else samples.X, y=self._shaped(samples.Y)
                )
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_net_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags


def score_rows(Y: Floats, predicted: Floats, weight: Floats, rows: Bools) -> float:
    """Return R2 on some rows; minus infinity if the prediction diverged there."""
    if not rows.any():
        raise ValueError(
            "There is no row to score: each lacks its history or its target. Pass runs that are "
            "longer than the warm-up, or that continue the training record."
        )
    predicted = predicted.reshape(len(Y), -1)[rows]
    if not np.isfinite(predicted).all():
        return -np.inf
    return float(r2_score(Y[rows], predicted, sample_weight=weight[rows]))
