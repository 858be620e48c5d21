"""Saving and loading models, in a versioned format that holds data and no code."""

import json
import os
from typing import Any

from ._storage.container import FORMAT_VERSION, read_body, write_body
from ._storage.estimators import read_estimator, write_estimator
from ._storage.version1 import read_version_1

__all__ = ["load", "save"]

# What reading a body raises when it is valid JSON but no model.
_INVALID = AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file. An existing file is replaced whole or not at all.

    Parameters
    ----------
    model : estimator
        One of this package's estimators, or a Pipeline of them and scikit-learn's linear
        scalers.
    path : str or path-like
        Where to write.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skfuzzyrec import NARXEmbedding, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(NARXEmbedding(delay=3), pathlib.Path(folder, "plant.skfr"))
    ...     load(pathlib.Path(folder, "plant.skfr"))
    NARXEmbedding(delay=3)
    """
    body = json.dumps(write_estimator(model), allow_nan=False, separators=(",", ":")).encode()
    try:
        _parse(FORMAT_VERSION, body)
    except _INVALID as error:
        raise ValueError(
            f"This model would not load again, so it was not saved: {error}"
        ) from error
    write_body(body, path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    estimator
        It predicts exactly as the saved one did.

    Raises
    ------
    ValueError
        If the file is foreign, truncated, damaged, oversized or from a newer release.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skfuzzyrec import SVRNeuroFuzzyRegressor, load, save
    >>> model = SVRNeuroFuzzyRegressor().fit([[0], [1], [2]], [0, 2, 4])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, pathlib.Path(folder, "line.skfr"))
    ...     load(pathlib.Path(folder, "line.skfr")).predict([[3]]).round(6)
    array([6.])
    """
    version, body = read_body(path)
    try:
        return _parse(version, body)
    except _INVALID as error:
        raise ValueError(f"{path} does not hold a valid model: {error}") from error


def _parse(version: int, body: bytes) -> Any:
    data = json.loads(body)
    return read_estimator(write_estimator(read_version_1(data)) if version == 1 else data)
