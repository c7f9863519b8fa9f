"""What training does on a GPU, as far as a CPU can show it."""

import jax
import numpy as np
import pytest

from ozonekit.numerics.learning.networks import Schedule, train


def slopes(networks):
    """Network i learns the slope i."""

    def loss(weights, slope, batch):
        return (((weights["slope"] - slope) * batch[0]) ** 2).mean()

    rng = np.random.default_rng(0)
    start, wanted = {"slope": rng.normal(size=networks)}, np.arange(networks, dtype=np.float32)
    return train(loss, start, wanted, [rng.normal(size=50)], Schedule(300, 8, 0.3), rng)["slope"]


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.parametrize("networks", [1, 11])
def test_each_network_learns_its_own_task_in_turn_or_together(monkeypatch, backend, networks):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    np.testing.assert_allclose(slopes(networks), np.arange(networks), atol=1e-3)


def test_jax_starts_without_claiming_a_gpus_memory(script, monkeypatch):
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    script(
        """
        import os, jax
        from tests.numerics.learning.test_networks import slopes

        slopes(1)
        assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
        memory = jax.devices()[0].memory_stats()  # a CPU has none
        assert not memory or memory["pool_bytes"] < 1e9
        """
    )
