"""Random forests and boosted trees, grown by XGBoost and kept as plain bytes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ozonekit.parallel import inherited, signals_held

_BINS = 64  # finer bins take longer, and let trees single out stations instead of learning
_COMMON = {"tree_method": "hist", "max_bin": _BINS, "base_score": 0.0, "verbosity": 0}
_FOREST_LEAVES = 1500  # about the most in a tree, which bounds the time and the file's size
_ROWS_FOR_THREADS = 4000  # with fewer, a second thread doubles the work and saves no time


@dataclass(frozen=True)
class Trees:
    """A sum of trees, fitted to a standardised target so that its units do not matter."""

    booster: np.ndarray  # XGBoost's binary JSON
    centre: float
    scale: float

    @cached_property
    def _loaded(self) -> Any:
        return _xgboost().Booster(model_file=bytearray(self.booster))

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        _xgboost()
        return self.centre + self.scale * self._loaded.inplace_predict(inputs).astype(float)


def _xgboost() -> Any:
    """The library, made ready. After a fork, OpenMP would wait for its parent's threads."""
    import xgboost

    if inherited("xgboost"):
        xgboost.set_config(nthread=1)
    return xgboost


def fit_forest(inputs: np.ndarray, target: np.ndarray, trees: int, seed: int) -> Trees:
    """Deep trees, each on its own sample of rows, and of inputs at every split."""
    settings = {
        "num_parallel_tree": trees,
        "learning_rate": 1.0,
        "max_depth": 14,
        "min_child_weight": max(2, len(target) // (3 * _FOREST_LEAVES)),
        "subsample": 0.63,
        "colsample_bynode": 0.35,
        "reg_lambda": 0.0,
    }
    return _grow(inputs, target, settings, 1, seed)


def fit_boosted(
    inputs: np.ndarray, target: np.ndarray, rounds: int, rate: float, depth: int, seed: int
) -> Trees:
    """Shallow trees, each fitted to what those before it left."""
    settings = {
        "learning_rate": rate,
        "max_depth": depth,
        "min_child_weight": 5,
        "subsample": 0.7,
        "colsample_bynode": 0.4,
        "reg_lambda": 5.0,
    }
    return _grow(inputs, target, settings, rounds, seed)


def _grow(
    inputs: np.ndarray, target: np.ndarray, settings: dict[str, Any], rounds: int, seed: int
) -> Trees:
    xgboost = _xgboost()
    centre, scale = float(target.mean()), float(target.std())
    threads = 1 if len(target) < _ROWS_FOR_THREADS else 0  # zero means all
    scaled = (target - centre) / (scale or 1)
    with signals_held():
        matrix = xgboost.QuantileDMatrix(inputs, scaled, max_bin=_BINS, nthread=threads)
    settings = {**_COMMON, **settings, "seed": seed, "nthread": threads}
    booster = xgboost.train(settings, matrix, rounds)
    return Trees(np.frombuffer(booster.save_raw("ubj"), dtype=np.uint8), centre, scale)
