"""Small, repeatable samples, which bound the cost of an estimate."""

from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def spread_rows(length: int, count: int) -> np.ndarray:
    """About `count` rows, evenly spread but in step with no cycle; or all, if there are no more."""
    if length <= count:
        return np.arange(length)
    return distinct((np.arange(count) * ((1 + 5**0.5) / 2) % 1 * length).astype(int))


def distinct(numbers: np.ndarray) -> np.ndarray:
    """As `np.unique`, which is several times slower on integers."""
    ordered = np.sort(numbers)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] > ordered[:-1]]])


def evenly(items: list[Item], most: int) -> list[Item]:
    """At most `most` of `items`, at equal intervals from the first to the last."""
    chosen = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[index] for index in chosen]
