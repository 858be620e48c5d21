"""Saving and loading models, in a versioned format that holds data and no code."""

import base64
import hashlib
import json
import os
import re
import secrets
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ._consistency import check_consistent
from ._embedding import LagEmbedding, NARXEmbedding
from ._estimation.one_step.online import Learner
from ._mlp import AdaptiveSlopeMLPRegressor
from ._model.networks.frame import Frame
from ._model.networks.perceptron import Perceptron
from ._model.networks.rules import Rules
from ._model.noise import Noise
from ._narx import NARXRegressor
from ._neurofuzzy import SVRNeuroFuzzyRegressor
from ._records.clock import Clock
from ._records.fill import Moments
from ._records.lags import Lags
from ._records.layout import Layout
from ._records.links import Links
from ._sklearn import OUTPUT_CONFIG, learnt

__all__ = ["load", "save"]

FORMAT_VERSION = 1
MAX_BYTES = 2**28

_MAGIC = b"skfuzzyrec-model"
_DTYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}
# The only types that a file can name. Their names and fields are part of the format.
_ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        AdaptiveSlopeMLPRegressor,
        LagEmbedding,
        NARXEmbedding,
        NARXRegressor,
        Pipeline,
        SVRNeuroFuzzyRegressor,
    )
}
_PARTS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Clock, Frame, Lags, Layout, Learner, Links, Moments, Noise, Perceptron, Rules)
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file. An existing file is replaced whole or not at all.

    Parameters
    ----------
    model : estimator
        One of this package's estimators, or a Pipeline of them.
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
    if type(model) not in _ESTIMATORS.values():
        raise _unsupported(model)
    body = json.dumps(_encode(model), allow_nan=False, separators=(",", ":")).encode()
    if len(body) > MAX_BYTES:
        raise ValueError(f"The model takes {len(body)} bytes; the format's limit is {MAX_BYTES}.")
    header = b"%s %d %d %s\n" % (_MAGIC, FORMAT_VERSION, len(body), _digest(body))
    path = Path(path).resolve()
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            file.write(header + body)
            file.flush()
            os.fsync(file.fileno())
        if path.is_file():
            draft.chmod(path.stat().st_mode)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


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
    with open(path, "rb") as file:
        header = file.readline(200)
        version = re.match(_MAGIC + rb" (\d+)\s", header)
        if not version:
            raise ValueError(f"{path} is not a skfuzzyrec model file.")
        if int(version[1]) > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {int(version[1])}, newer than the {FORMAT_VERSION} "
                "that this release reads. Upgrade skfuzzyrec."
            )
        fields = re.fullmatch(rb"(\d+) (\w{64})\n", header[version.end() :])
        size = os.fstat(file.fileno()).st_size - len(header)
        if not fields or size < int(fields[1]):
            raise ValueError(f"{path} is truncated.")
        if size > (limit := min(int(fields[1]), MAX_BYTES)):
            raise ValueError(f"{path} is oversized: {size} bytes, where at most {limit} belong.")
        body = file.read(size)
    if _digest(body) != fields[2]:
        raise ValueError(f"{path} is damaged: its checksum is wrong.")
    try:
        model = _decode(json.loads(body))
        if type(model) not in _ESTIMATORS.values():
            raise TypeError("it holds no estimator")
    except (
        AttributeError,
        LookupError,
        OverflowError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"{path} does not hold a valid model: {error}") from error
    return model


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


def _unsupported(value: Any) -> TypeError:
    return TypeError(
        f"save cannot hold a {type(value).__name__}: it takes this package's estimators, and "
        "Pipelines of them. Use joblib or pickle for other models."
    )


def _encode(value: Any) -> Any:
    """Return JSON data: a plain scalar, or a list that starts with the value's type."""
    name = type(value).__name__
    if isinstance(value, np.generic):
        return _encode(value.item())
    if isinstance(value, float):
        return value if np.isfinite(value) else ["float", repr(value)]
    if value is None or isinstance(value, int | str):
        return value
    if _ESTIMATORS.get(name) is type(value):
        state = learnt(value) | {k: v for k, v in vars(value).items() if k == OUTPUT_CONFIG}
        return [name, _encode_fields(value.get_params(deep=False)), _encode_fields(state)]
    if _PARTS.get(name) is type(value):
        return [name, _encode_fields(value._asdict())]
    if isinstance(value, np.ndarray) and value.dtype.kind in _DTYPES:
        dtype = _DTYPES[value.dtype.kind]
        return [
            "array",
            dtype,
            value.shape,
            base64.b64encode(value.astype(dtype).tobytes()).decode(),
        ]
    if isinstance(value, np.random.RandomState):
        return ["RandomState", _encode(value.get_state())]
    if isinstance(value, dict):
        return ["dict", *map(_encode, value.items())]
    if isinstance(value, np.ndarray | list | tuple | range):
        return [{"ndarray": "objects", "tuple": "tuple"}.get(name, "list"), *map(_encode, value)]
    raise _unsupported(value)


def _encode_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: _encode(value) for name, value in fields.items()}


def _decode(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _decode(value) for name, value in data.items()}
    if not isinstance(data, list):
        return data
    kind, *rest = data
    if kind == "array" and rest[0] in _DTYPES.values():
        values = np.frombuffer(base64.b64decode(rest[2], validate=True), rest[0])
        return values.reshape(rest[1]).astype(rest[0][1:])
    items = [_decode(item) for item in rest]
    if kind in _ESTIMATORS:
        estimator, state = _ESTIMATORS[kind](**items[0]), items[1]
        if odd := [
            k for k in state if k != OUTPUT_CONFIG and (k.endswith("__") or not k.endswith("_"))
        ]:
            raise ValueError(f"{odd} are not fitted attributes")
        vars(estimator).update(state)
        check_consistent(estimator)
        return estimator
    if kind in _PARTS:
        return _PARTS[kind](**items[0])
    if kind == "RandomState":
        rng = np.random.RandomState()
        rng.set_state(items[0])
        if not 0 <= items[0][2] <= 624:
            raise ValueError("the random state is out of range")
        return rng
    if kind == "float":
        return float(items[0])
    if kind == "objects":
        return np.array(items, dtype=object)
    if kind not in ("list", "tuple", "dict"):
        raise ValueError(f"it names the unknown type {kind!r}")
    return {"list": list, "tuple": tuple, "dict": dict}[kind](items)
