"""The estimators' scikit-learn plumbing, and all use of its private or experimental parts."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, TypeVar, cast

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from ._records.tables import Table

Method = TypeVar("Method", bound=Callable[..., Any])
Item = TypeVar("Item")

AUTO = StrOptions({"auto"})
REGRESSOR = HasMethods(["fit", "predict"])
POSITIVE = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
FRACTION = Interval(Real, 0, 1, closed="neither")
OUTPUT_CONFIG = "_sklearn_output_config"  # where `set_output` keeps its choice
input_names = _check_feature_names_in


def one_of(*options: str) -> Any:
    """Return the constraint that a parameter is one of these strings."""
    return StrOptions(set(options))


def count_from(lowest: int) -> Any:
    """Return the constraint that a parameter is an integer of at least this size."""
    return Interval(Integral, lowest, None, closed="left")


def given(value: Any) -> Any:
    """Return a parameter's value, or None if it is "auto"."""
    return None if isinstance(value, str) else value


def learnt(estimator: Any) -> dict[str, Any]:
    """Return the attributes that a fit has set."""
    return {k: v for k, v in vars(estimator).items() if k.endswith("_") and not k.endswith("__")}


def read_columns(estimator: Any, X: Any, reset: bool = False) -> Table:
    """Return X as a table, and note its columns or check them against those of the fit."""
    if not reset and not hasattr(estimator, "n_features_in_"):
        check_is_fitted(estimator)
    table, names = Table(X), getattr(estimator, "feature_names_in_", None)
    usual = (
        table.library is None if names is None else table.library and table.labels == names.tolist()
    )
    if reset or not usual or table.n_columns != estimator.n_features_in_:
        validate_data(
            estimator, X if table.library else table.data, reset=reset, skip_check_array=True
        )
    return table


def fitting(fit: Method) -> Method:
    """Make a fit validate its parameters, start afresh, and either finish or change nothing."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not get_config()["skip_parameter_validation"]:
            self._validate_params()
        before = learnt(self)
        for name in before:
            delattr(self, name)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            for name in learnt(self):
                delattr(self, name)
            vars(self).update(before)
            raise

    return cast(Method, with_callbacks(guarded))


class Trainable(CallbackSupportMixin, BaseEstimator):
    """An estimator whose fit reports to callbacks."""

    @contextmanager
    def _training(self) -> Iterator[Callable[..., Any]]:
        """Yield a function that reports a loop's progress, with BLAS on one thread."""
        root = self._init_callback_context(max_subtasks=None)
        root.call_on_fit_task_begin(estimator=self)

        def progress(items: Iterable[Item], name: str, most: int) -> Iterator[Item]:
            stage = root.subcontext(name, max_subtasks=most).call_on_fit_task_begin(estimator=self)
            try:
                for item in items:
                    task = stage.subcontext().call_on_fit_task_begin(estimator=self)
                    try:
                        yield item
                    finally:
                        stop = task.call_on_fit_task_end(estimator=self)
                    if stop:
                        break
            finally:
                stage.call_on_fit_task_end(estimator=self)

        with serial_blas():
            yield progress
        root.call_on_fit_task_end(estimator=self, reconstruction_attributes={})


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs, in whichever thread.

    The matrices are small, so more threads gain little; and with one, a fit's result
    does not depend on how a search spreads its work.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @functools.cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Limit BLAS for the process until the last fit ends, and for this thread meanwhile."""
        with self._lock:
            if not self._users:
                self._outermost = self._controller.limit(limits=1)
            self._users += 1
        try:
            with self._controller.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    with self._outermost:  # leaving it restores the user's limits
                        pass


serial_blas = _SerialBlas().held
