"""What every network shares: scaled inputs, and Adam on random batches.

Networks are written against the array API, so that JAX trains them and NumPy applies them.
A saved model thus predicts without loading JAX.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ozonekit import progress
from ozonekit.errors import OzonekitError
from ozonekit.parallel import in_new_process, inherited

Weights = Mapping[str, np.ndarray]
Loss = Callable[[Any, Any, Any], Any]

_STEPS_A_CALL = 50
_GRADIENT_NORM_LIMIT = 1.0
_ROWS_A_BATCH = 2048  # a layer's output then stays in the cache
_NETWORKS_AT_ONCE = 8  # on a GPU


@dataclass(frozen=True)
class Schedule:
    """How long a network trains: Adam steps, rows in each, and the first step's size."""

    steps: int
    batch: int
    rate: float


def input_scaling(inputs: np.ndarray) -> dict[str, np.ndarray]:
    """Each column's mean, sd and range, over the values present."""
    present = np.ma.masked_invalid(inputs, copy=False)
    spread = present.std(axis=0, dtype=np.float64).filled(0)
    low, high = present.min(axis=0).filled(0), present.max(axis=0).filled(0)
    return {
        "input_mean": present.mean(axis=0, dtype=np.float64).filled(0),
        "input_sd": np.where(high > low, spread, 1),
        "input_low": low,
        "input_high": high,
    }


def scale_inputs(scaling: Weights, inputs: np.ndarray) -> np.ndarray:
    """Standard scores, held within the fitted range. A missing value becomes the mean."""
    scores = np.clip(inputs, scaling["input_low"], scaling["input_high"], dtype=np.float64)
    scores -= scaling["input_mean"]
    scores /= scaling["input_sd"]
    scores[np.isnan(scores)] = 0
    return scores.astype(np.float32)


def row_batches(rows: int) -> Iterator[slice]:
    """Slices that cover `rows` rows, in batches of the size at which networks run fastest."""
    return (slice(start, start + _ROWS_A_BATCH) for start in range(0, rows, _ROWS_A_BATCH))


def train(
    loss: Loss,
    start: Weights,
    constants: Any,
    columns: Sequence[np.ndarray],
    schedule: Schedule,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Minimise `loss(weights, constants, batch of columns)` for each of several networks.

    The first axis of each array in `start` and `constants` counts the networks. Each network
    has its own Adam state and clipped gradient, and the step decays as a cosine.
    """
    if inherited("jax"):

        def elsewhere() -> tuple[dict[str, np.ndarray], Any]:
            return train(loss, start, constants, columns, schedule, rng), rng.bit_generator.state

        found, rng.bit_generator.state = in_new_process(elsewhere)
        return found
    # Otherwise the first process takes three quarters of a GPU's memory, and others fail.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    begin, advance = _optimiser(loss)
    calls = -(-schedule.steps // _STEPS_A_CALL)
    rates = schedule.rate * (1 + np.cos(np.linspace(0, np.pi, calls * _STEPS_A_CALL))) / 2
    columns = [np.asarray(column, dtype=np.float32) for column in columns]
    weights = {name: np.asarray(array, dtype=np.float32) for name, array in start.items()}
    state, constants = begin(weights), jax.device_put(constants)
    for some in progress.track(np.split(rates.astype(np.float32), calls), "Training networks"):
        # Batches are drawn here, so that one compiled step serves any number of rows.
        rows = rng.integers(len(columns[0]), size=(_STEPS_A_CALL, schedule.batch))
        batches = [column.take(rows, axis=0) for column in columns]
        # The device has been at work on the last call while these batches were drawn.
        weights, state = advance(jax.block_until_ready(weights), state, constants, some, batches)
    weights = {name: np.asarray(array) for name, array in weights.items()}
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise OzonekitError(
            "Training a network gave values that are not finite. "
            "Check the inputs for infinite or unmasked fill values."
        )
    return weights


@cache
def _optimiser(loss: Loss) -> tuple[Callable[..., Any], Callable[..., Any]]:
    import jax
    import optax
    from jax.flatten_util import ravel_pytree

    adam = optax.chain(optax.clip_by_global_norm(_GRADIENT_NORM_LIMIT), optax.scale_by_adam())
    on_gpu = jax.default_backend() == "gpu"
    # On a CPU it is faster for networks to take turns, since each then stays in the cache.
    at_once = _NETWORKS_AT_ONCE if on_gpu else None
    # A GPU's kernels are otherwise chosen by timing them, and one seed gives different models.
    options = {"xla_gpu_deterministic_ops": True} if on_gpu else None

    def begin(weights: Any) -> Any:
        return adam.init(ravel_pytree(weights)[0])

    def advance_one(network: Any, rates: Any, batches: Any) -> Any:
        weights, state, constants = network
        # Adam on one flat vector compiles to far less code than on each array.
        flat, unravel = ravel_pytree(weights)

        def step(carry: Any, item: Any) -> Any:
            (flat, state), (rate, batch) = carry, item
            gradient, _ = ravel_pytree(jax.grad(loss)(unravel(flat), constants, batch))
            direction, state = adam.update(gradient, state)
            return (flat - rate * direction, state), None

        (flat, state), _ = jax.lax.scan(step, (flat, state), (rates, batches))
        return unravel(flat), state

    def advance(weights: Any, state: Any, constants: Any, rates: Any, batches: Any) -> Any:
        networks = (weights, state, constants)
        return jax.lax.map(
            lambda one: advance_one(one, rates, batches), networks, batch_size=at_once
        )

    return jax.jit(jax.vmap(begin)), jax.jit(advance, compiler_options=options)
