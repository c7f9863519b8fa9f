"""Numbers, units and names as people read them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import pandas as pd

from ozonekit.atmosphere.units import plain_spelling
from ozonekit.checks import counted

MISSING = "\N{EN DASH}"
_MINUS = "\N{MINUS SIGN}"
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_FRACTIONS = {-6: "ppm", -9: "ppb", -12: "ppt"}
_PLAIN_SIZES = (1e-3, 1e5)


@dataclass(frozen=True)
class Scale:
    """A power of ten that makes values short, and the unit that results: 2e-7 mol/mol is in ppb."""

    factor: float
    units: str

    @classmethod
    def of(cls, values: Any, units: object = "") -> Self:
        units = "" if units in (None, "1") else str(units).replace("percent", "%")
        units = units.replace(" (10 year)-1", " a decade").replace(" year-1", " a year")
        base, rate, period = units.partition(" a ")
        sizes = np.abs(np.asarray(values, dtype=float))
        size = sizes.max(where=np.isfinite(sizes), initial=0)
        power = 0
        if size > 1e-290 and not _PLAIN_SIZES[0] <= size < _PLAIN_SIZES[1]:
            power = 3 * math.floor(math.log10(size) / 3)
        base = "" if base == "1" else base
        if power in _FRACTIONS and plain_spelling(base) == "mol/mol":
            base = _FRACTIONS[power]
        elif power:
            base = f"\N{MULTIPLICATION SIGN}10{str(power).translate(_RAISED)} {base}"
        return cls(10.0**power, f"{base.strip()}{rate}{period}".strip())

    def text(self, value: float) -> str:
        if pd.isna(value):
            return MISSING
        return f"{number(value / self.factor)} {self.units}".strip()

    def span(self, lower: float, upper: float) -> str:
        return f"{number(lower / self.factor)} to {self.text(upper)}"

    def label(self, name: str) -> str:
        return f"{name} ({self.units})" if name and self.units else name or self.units

    def tick(self, value: float, _position: object = None) -> str:
        return f"{value / self.factor + 0.0:.7g}".replace("-", _MINUS)


def number(value: Any) -> str:
    """Three significant figures, or all of a whole number's."""
    if pd.isna(value):
        return MISSING
    whole = isinstance(value, int | np.integer) or 999.5 <= abs(value) < 1e7
    text = f"{value:,.0f}" if whole else f"{value + 0.0:.3g}"
    return text.replace("-", _MINUS).replace("inf", "∞")


def amount(value: float, units: object = "") -> str:
    return Scale.of(value, units).text(value)


def percent(share: float) -> str:
    """Never 0 or 100 % for a share that is only near it."""
    if pd.isna(share):
        return MISSING
    if 0 < share < 0.005 or 0.995 <= share < 1:
        return f"{'under 1' if share < 0.5 else 'over 99'}\N{NO-BREAK SPACE}%"
    return f"{number(round(100 * share) if abs(share) < 1e4 else 100 * share)}\N{NO-BREAK SPACE}%"


def listed(names: Iterable[object], most: int = 6) -> str:
    words = [str(name) for name in names]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def name_of(array: Any) -> str:
    """What a DataArray calls itself."""
    return str(array.attrs.get("long_name") or array.name or "")


def file_names(paths: Iterable[str]) -> list[str]:
    """Without their folders, which others have no need to see."""
    return [PurePath(path).name for path in paths]


def settings_line(settings: Mapping[str, Any]) -> str:
    """Those that have a value."""
    words = {
        k: " ".join(map(str, v)) if isinstance(v, list | tuple) else v for k, v in settings.items()
    }
    return ", ".join(f"{name} {value}" for name, value in words.items() if value not in (None, ""))


def duration(years: float) -> str:
    if years >= 2:
        return f"{number(round(years, 1))} years"
    if years >= 0.25:
        return counted(round(12 * years), "month")
    hours = round(8766 * years)
    return counted(round(hours / 24), "day") if hours >= 48 else counted(hours, "hour")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
