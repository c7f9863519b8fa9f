"""Checks on the arguments that many functions take, and the wording of their refusals."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any

from ozonekit.errors import OzonekitError


def check_whole_number(name: str, value: Any, least: int, most: float = math.inf) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        span = f"from {least} up" if most == math.inf else f"from {least} to {most:,}"
        raise OzonekitError(f"{name} must be a whole number {span}, not {value!r}.")


def check_choice(kind: str, name: Any, known: Collection[str]) -> None:
    if not (isinstance(name, str) and name in known):
        raise OzonekitError(f"There is no {kind} {name!r}. Choose from {', '.join(known)}.")


def check_level(level: Any) -> None:
    """The share of cases that an interval covers."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise OzonekitError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int = 8) -> str:
    """The first of `names`, and a count of the rest."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest} more" if rest > 0 else "")
