"""jax-sysid's linear and neural state-space models, after the examples of its README.

The linear model has direct feed-through. The neural model's error depends much on its initial
weights, so each of three seeds counts as a peer.
"""

import contextlib
import io
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax_sysid.models import LinearModel, Model
from peers import Peer, Simulator
from records import Plant, inputs, outputs

EXTRA_STATES = 3  # beyond one for each output
NEURONS = 5
MAX_ROWS = 20_000


def _squared_error(simulated: jax.Array, measured: jax.Array) -> jax.Array:
    """Return jax-sysid's default loss, without the missing outputs."""
    errors = jnp.where(jnp.isnan(measured), 0, simulated - jnp.nan_to_num(measured))
    return jnp.sum(errors**2) / len(measured)


def _trained(model: Model, train: pd.DataFrame) -> list[Simulator]:
    runs = [run for _, run in train[:MAX_ROWS].groupby("segment")]
    with contextlib.redirect_stdout(io.StringIO()):
        model.fit(
            [run[outputs(run)].to_numpy() for run in runs],
            [run[inputs(run)].to_numpy() for run in runs],
        )

    def simulate(refine: bool, u: np.ndarray, y_start: np.ndarray) -> np.ndarray:
        if np.isnan(y_start).any():  # its smoother takes no missing outputs
            state = np.zeros(model.nx)
        else:
            u_start = u[: len(y_start)]
            state = model.learn_x0(u_start, y_start, verbosity=False, LBFGS_refinement=refine)
        return np.asarray(model.predict(state, u)[0])

    return [partial(simulate, refine) for refine in (False, True)]


def _linear(penalty: float, train: pd.DataFrame, _: Plant) -> list[Simulator]:
    nu, ny = len(inputs(train)), len(outputs(train))
    model = LinearModel(ny + EXTRA_STATES, ny, nu, feedthrough=True)
    model.loss(_squared_error, rho_x0=1e-3, rho_th=penalty)
    model.optimization(lbfgs_epochs=1000, iprint=-1)
    return _trained(model, train)


@jax.jit
def _next_state(x: jax.Array, u: jax.Array, params: list[jax.Array]) -> jax.Array:
    A, B, W1, W2, W3, b1, b2 = params[:7]
    return A @ x + B @ u + W3 @ jax.nn.sigmoid(W1 @ x + W2 @ u + b1) + b2


@jax.jit
def _output(x: jax.Array, u: jax.Array, params: list[jax.Array]) -> jax.Array:
    C, W4, W5, b3, b4 = params[7:]
    return C @ x + W5 @ jax.nn.sigmoid(W4 @ x + b3) + b4


def _neural(seed: int, train: pd.DataFrame, _: Plant) -> list[Simulator]:
    nu, ny = len(inputs(train)), len(outputs(train))
    nx, normal = ny + EXTRA_STATES, np.random.RandomState(seed).randn
    A, B, C = 0.5 * np.eye(nx), 0.1 * normal(nx, nu), 0.1 * normal(ny, nx)
    W1, W2, W3 = 0.1 * normal(NEURONS, nx), 0.5 * normal(NEURONS, nu), 0.5 * normal(nx, NEURONS)
    W4, W5 = 0.5 * normal(NEURONS, nx), 0.5 * normal(ny, NEURONS)
    b1, b2, b3, b4 = (np.zeros(n) for n in (NEURONS, nx, NEURONS, ny))
    model = Model(nx, ny, nu, state_fcn=_next_state, output_fcn=_output)
    model.init(params=[A, B, W1, W2, W3, b1, b2, C, W4, W5, b3, b4])
    model.loss(_squared_error, rho_x0=1e-4, rho_th=1e-4)
    model.optimization(adam_epochs=1000, lbfgs_epochs=1000, iprint=-1)
    return _trained(model, train)


PEERS: dict[str, Peer] = {
    **{f"jax-sysid linear rho={rho:g}": partial(_linear, rho) for rho in (1e-2, 1e-4)},
    **{f"jax-sysid neural seed {seed}": partial(_neural, seed) for seed in range(3)},
}
