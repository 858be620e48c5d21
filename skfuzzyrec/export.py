"""A fitted model for other tools: CasADi, C and python-control.

In all three, x is the state of `control.initial_state`, u holds a row's inputs in the order of
the record's columns, and y is the prediction of that row's outputs.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._jit import Floats, Ints
from ._model.forecasting import last_history
from ._model.model import Model
from ._view import view_of

__all__ = ["to_c", "to_casadi", "to_control"]

_HEADER = """\
/* A dynamic model from skfuzzyrec. C99; it allocates nothing, and needs only libm.
 *
 * Sampling step: {period:g}
 * Inputs, u:{inputs}
 * Outputs, y:{outputs}
 */
#ifndef {NAME}_H
#define {NAME}_H

#define {NAME}_N_STATES {n_states}
#define {NAME}_N_INPUTS {n_inputs}
#define {NAME}_N_OUTPUTS {n_outputs}

#ifdef __cplusplus
extern "C" {{
#endif

typedef {real} {name}_real;

/* Set x to the state at the end of the record that the model was exported with. */
void {name}_init({name}_real *x);

/* Write the prediction y of the sample whose inputs are u. The state stays as it is. */
void {name}_predict(const {name}_real *x, const {name}_real *u, {name}_real *y);

/* The same, then correct x by that sample's measured outputs and move it on.
 * Where `measured` is NULL or holds NaN, the model runs free. */
void {name}_step({name}_real *x, const {name}_real *u, const {name}_real *measured, {name}_real *y);

#ifdef __cplusplus
}}
#endif
#endif
"""
_SOURCE = """
#include "{name}.h"

/* Each array has a spare element, since C allows no empty one. */
static void evaluate(const {name}_real *x, const {name}_real *u, const {name}_real *measured,
                     {name}_real *next, {name}_real *y) {{
  const casadi_real *arg[{n_arg}] = {{0}};
  casadi_real *res[{n_res}] = {{0}}, known[{NAME}_N_OUTPUTS], w[{n_work} + 1];
  for (int i = 0; i < {NAME}_N_OUTPUTS; i++) known[i] = measured ? measured[i] : NAN;
  arg[0] = x, arg[1] = u, arg[2] = known, res[0] = next, res[1] = y;
  {name}_equations(arg, res, 0, w, 0);
}}

void {name}_init({name}_real *x) {{
  static const {name}_real first[{NAME}_N_STATES + 1] = {{{state}}};
  for (int i = 0; i < {NAME}_N_STATES; i++) x[i] = first[i];
}}

void {name}_predict(const {name}_real *x, const {name}_real *u, {name}_real *y) {{
  evaluate(x, u, 0, 0, y);
}}

void {name}_step({name}_real *x, const {name}_real *u, const {name}_real *measured,
                 {name}_real *y) {{
  {name}_real next[{NAME}_N_STATES + 1];
  evaluate(x, u, measured, next, y);
  for (int i = 0; i < {NAME}_N_STATES; i++) x[i] = next[i];
}}
"""


def to_casadi(model: Any, *, measured: bool = False) -> Any:
    """Return the model's step as a CasADi function. It needs the `casadi` package.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor` or Pipeline, with one of this package's regressors.
    measured : bool, default=False
        Whether the function also takes the row's measured outputs, which correct the next
        state unless they are NaN.

    Returns
    -------
    casadi.Function
        From (x, u), or (x, u, measured), to (x_next, y). Stepping it gives `forecast`, or
        with measurements the one-step predictions.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.control import initial_state
    >>> from skfuzzyrec.export import to_casadi
    >>> plant = NARXRegressor(output_lags=2).fit([[1], [1], [2], [3], [5], [8]])
    >>> x, y = to_casadi(plant)(initial_state(plant), [])
    >>> round(float(y), 6)
    13.0
    """
    return _function(view_of(model).dynamic(), "step", measured)


def to_c(
    model: Any,
    folder: str | os.PathLike[str],
    *,
    name: str = "plant",
    dtype: str = "double",
    history: ArrayLike | None = None,
) -> tuple[Path, Path]:
    """Write the model as C99, with a header that documents it. It needs the `casadi` package.

    The code allocates nothing, and depends on libm alone.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor` or Pipeline, with one of this package's regressors.
    folder : str or path-like
        Where to write. It is made if need be, and files of the same names are replaced.
    name : str, default="plant"
        The files' name, and the prefix of the C names.
    dtype : {"double", "float"}, default="double"
        The C type of its numbers.
    history : array-like or DataFrame, default=None
        The record whose end is the initial state; the training record if None.

    Returns
    -------
    source, header : pathlib.Path

    Examples
    --------
    >>> import tempfile
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.export import to_c
    >>> plant = NARXRegressor(output_lags=2).fit([[1], [1], [2], [3], [5], [8]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [path.name for path in to_c(plant, folder)]
    ['plant.c', 'plant.h']
    """
    import casadi

    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name):
        raise ValueError(f"name must be letters, digits and single underscores; got {name!r}.")
    if dtype not in ("double", "float"):
        raise ValueError(f'dtype must be "double" or "float"; got {dtype!r}.')
    dynamic = view_of(model).dynamic()
    function, schema = _function(dynamic, f"{name}_equations", True), dynamic.schema
    state = dynamic.initial_state(last_history(dynamic, history))
    if not np.isfinite(state).all():
        raise ValueError("The record ends in missing inputs. Pass one that does not as history=.")
    generator = casadi.CodeGenerator(f"{name}_c", {"casadi_real": dtype, "with_export": False})
    generator.add(function)
    fields = {
        "name": name,
        "NAME": name.upper(),
        "real": dtype,
        "period": schema.clock.period,
        "inputs": _listed(dynamic, schema.inputs),
        "outputs": _listed(dynamic, schema.outputs),
        "n_states": len(state),
        "n_inputs": len(schema.inputs),
        "n_outputs": len(schema.outputs),
        "n_arg": function.sz_arg(),
        "n_res": function.sz_res(),
        "n_work": function.sz_w(),
        "state": ", ".join(map(repr, [*state.tolist(), 0])),
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    source, header = Path(folder, f"{name}.c"), Path(folder, f"{name}.h")
    source.write_text(generator.dump() + _SOURCE.format(**fields), encoding="utf-8")
    header.write_text(_HEADER.format(**fields), encoding="utf-8")
    return source, header


def to_control(model: Any) -> Any:
    """Return the model as a system of python-control. It needs the `control` package.

    Parameters
    ----------
    model : estimator
        A fitted `NARXRegressor`, or a Pipeline with an embedding.

    Returns
    -------
    control.NonlinearIOSystem
        Discrete, with the record's sampling step. Its signals have the columns' names, with
        any dot as an underscore, since python-control allows none.

    Examples
    --------
    >>> from skfuzzyrec import NARXRegressor
    >>> from skfuzzyrec.control import initial_state
    >>> from skfuzzyrec.export import to_control
    >>> plant = NARXRegressor(output_lags=2).fit([[1], [1], [2], [3], [5], [8]])
    >>> to_control(plant).output(0, initial_state(plant), []).round(6)
    array([13.])
    """
    import control

    dynamic = view_of(model).dynamic()
    schema = dynamic.schema

    def step(x: ArrayLike, u: ArrayLike) -> tuple[Floats, Floats]:
        return dynamic.step(np.asarray(x, dtype=float), np.asarray(u, dtype=float))

    def names(signals: Ints) -> list[str]:
        return [str(schema.labels[s]).replace(".", "_") for s in signals]

    return control.NonlinearIOSystem(
        lambda t, x, u, params: step(x, u)[0],
        lambda t, x, u, params: step(x, u)[1],
        inputs=names(schema.inputs),
        outputs=names(schema.outputs),
        states=dynamic.n_state,
        dt=schema.clock.period,
    )


def _function(model: Model, name: str, measured: bool) -> Any:
    import casadi

    from ._equations import step

    sizes = {"x": model.n_state, "u": len(model.schema.inputs), "measured": len(model.center)}
    x, u, y = (casadi.SX.sym(key, n) for key, n in sizes.items())
    results = [*map(casadi.densify, step(model, x, u, y if measured else None))]
    n = 2 + measured
    return casadi.Function(name, [x, u, y][:n], results, [*sizes][:n], ["x_next", "y"])


def _listed(model: Model, signals: Ints) -> str:
    """Return the signals' names as lines of a C comment, which none of them can end."""
    names = (json.dumps(str(model.schema.labels[s])).replace("/", "\\u002f") for s in signals)
    return "".join(f"\n *   [{i}] {name}" for i, name in enumerate(names))
