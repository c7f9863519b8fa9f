"""The quantity and the unit of a fusion: those of the observations, asked for where not known."""

import numpy as np
import pandas as pd

from ozonekit.atmosphere.metrics.definitions import PEAKS_AND_SUMS
from ozonekit.atmosphere.time.steps import DAY, Step
from ozonekit.atmosphere.units import conversion, is_concentration, to_ppb
from ozonekit.errors import OzonekitError
from ozonekit.fusion.inputs.columns import numbers
from ozonekit.io.stations.plain.columns import names_other_gas
from ozonekit.io.tables.labelled import Labels

PLAIN_MEANS = ("hourly", "mean")
UNIT_RATIO = 10  # no model is this many times off the observations, in the same unit
_OF_A_DAY = {"mda8": "MDA8", "daily_max": "the daily maximum"}


def stated_step(labels: Labels) -> Step | None:
    """The step that `labels` state, if it is an hour or longer."""
    interval = labels.interval
    return Step.named(interval) if interval and not interval.endswith("min") else None


def holds_ozone(labels: Labels) -> bool:
    """Whether the values are in ppb, and not said to be of another gas."""
    return conversion(labels.units, "ppb") == 1 and not names_other_gas(labels.variable)


def named_quantity(labels: Labels, name: str) -> str:
    """`name` as the label of observations, unless their own `labels` contradict it."""
    name, stated, step = name.strip().lower(), labels.quantity, stated_step(labels)
    if name in PEAKS_AND_SUMS and (labels.interval.endswith("min") or (step and step < DAY)):
        raise OzonekitError(
            "quantity= only says what the observations are, and these have several values a "
            f"day. Compute {name} first, with `ozonekit metrics` or ok.metrics, and fuse that."
        )
    if stated and name != stated and not {name, stated} <= set(PLAIN_MEANS):
        raise OzonekitError(
            f'quantity="{name}" is given, but the observations say that they hold {stated}. '
            "Leave it out, or give other files."
        )
    return stated or name


def describe_quantity(quantity: str, step: Step | None) -> str:
    """What a fused value is, in words."""
    period = f"{step.adjective} " if step else ""
    if quantity in PLAIN_MEANS:
        return f"{period}mean" + (" over all 24 hours" if step and step >= DAY else "")
    if quantity in _OF_A_DAY and step and step > DAY:
        return f"{period}mean of {_OF_A_DAY[quantity]}"
    if quantity == "daily_max":
        return "daily maximum"
    if quantity in PEAKS_AND_SUMS:
        return f"{period}{quantity.upper()}"
    return f"{period}{quantity or 'value of the observed quantity'}"


def quantity_note(labels: Labels) -> str:
    """A sentence on what a table with these `labels`, and so its fusion, holds."""
    quantity = labels.quantity
    units = f"in {labels.units}" if labels.units else "in the observations' units"
    note = f"The result is the {describe_quantity(quantity, stated_step(labels))}, {units}."
    if not quantity:
        return f'{note} When fitting, name the quantity, as in quantity="mda8".'
    own = [labels.member_quantities.get(name, "") for name in labels.members]
    own = own if labels.collocated else [""]
    if quantity not in PLAIN_MEANS and {"", "mean"} & set(own):
        return f"{note} It is so even if the models give 24-hour means, whose bias is then larger."
    return note


def factor_between(name: str, units: str, target: str) -> float:
    """What takes the input `name` from `units` to `target`; 1 if either is not known."""
    if not units or not target:
        return 1.0
    if is_concentration(units) and is_concentration(target):
        return to_ppb(units) / to_ppb(target)
    if (factor := conversion(units, target)) is None:
        raise OzonekitError(
            f"{name!r} is in {units!r}, and the fusion needs {target!r}: the units differ. "
            "Convert it or, if it is another quantity, give it as a predictor."
        )
    return factor


def named_units(labels: Labels, units: str | None) -> str:
    """`units` as the label of a table, unless its own `labels` contradict it."""
    if units and labels.units and not np.isclose(conversion(units, labels.units) or 0, 1):
        raise OzonekitError(
            f'units="{units}" is given, but the values are already known to be in {labels.units}. '
            "Leave it out."
        )
    return labels.units or units or ""


def other_unit(units: str) -> str:
    """Of ppb and µg/m³, which are only a factor of two apart, the one that `units` is not."""
    sizes = {name: abs(np.log(to_ppb(units) / to_ppb(name))) for name in ("ppb", "ug/m3")}
    return max(sizes, key=sizes.__getitem__)


def suits(values: np.ndarray, known: np.ndarray, units: str) -> bool:
    """Whether `values` that state no unit can stand beside `known` ones in `units`.

    The fit scales a member to the observations, so its unit matters only if another fits better.
    """
    both = ~np.isnan(values + known)
    if not is_concentration(units) or not both.any() or np.median(known[both]) <= 0:
        return True
    ratio = np.median(values[both]) / np.median(known[both])
    middle = np.sqrt(to_ppb(units) / to_ppb(other_unit(units)))
    return bool(1 / UNIT_RATIO < ratio <= middle if middle > 1 else middle <= ratio < UNIT_RATIO)


def sizes_of(rows: pd.DataFrame, name: str) -> str:
    """A member's usual value beside the observations', for a message."""
    own, observed = np.nanmedian(numbers(rows, [name, "observed"]), axis=0)
    return f"Member {name!r} is about {own:.3g} where the observations are about {observed:.3g}"


def check_like_fitted(given: Labels, fitted: Labels) -> None:
    """Refuse new fields that lack a unit which the fitted ones had, or hold another quantity."""
    for name, own in given.member_units.items():
        before = fitted.member_units.get(name)
        if before and not (own or given.settings.get("model_units")):
            raise OzonekitError(
                f"Member {name!r} states no unit, and the one that was fitted was in {before}. "
                'Say which it is in, such as model_units="ppb".'
            )
    for name, own in given.predictor_units.items():
        if not own and (before := fitted.predictor_units.get(name)):
            raise OzonekitError(
                f"Predictor {name!r} states no unit, and the one that was fitted was in {before}. "
                "Give it a `units` attribute, or a unit in brackets after its heading."
            )
    for name, own in given.member_quantities.items():
        before = fitted.member_quantities.get(name, own)
        # A member without a label passes, since arithmetic on a field can drop it.
        if own and own != before and not {own, before or "mean"} <= set(PLAIN_MEANS):
            raise OzonekitError(
                f"Member {name!r} holds {own}, and the one that was fitted held "
                f"{before or 'plain means'}. Give the same variable, or fit again."
            )
