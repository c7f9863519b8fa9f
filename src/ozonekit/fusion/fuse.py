"""`fuse`: from a table of observations and models to a fitted fusion."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ozonekit.checks import check_whole_number
from ozonekit.errors import OzonekitWarning
from ozonekit.fusion.inputs.encoding import Names, TrainingSet, labelled_inputs, prepare
from ozonekit.fusion.inputs.member_record import MemberRecord
from ozonekit.fusion.inputs.network import SAME_PLACE_KM, StationNetwork
from ozonekit.fusion.inputs.tables import Table
from ozonekit.fusion.methods.holdout import HeldOut
from ozonekit.fusion.methods.registry import METHODS
from ozonekit.fusion.model import Fused, FusionModel
from ozonekit.fusion.uncertainty.calibration import Residuals, calibrate
from ozonekit.fusion.uncertainty.fitted_range import FittedRange, is_amount
from ozonekit.io.model_file import as_json
from ozonekit.methods import checked_options


def fuse(
    table: Table,
    members: Names = None,
    predictors: Names = None,
    method: str = "auto",
    seed: int = 0,
    *,
    sources: Mapping[str, str] | None = None,
    non_negative: bool | None = None,
    screen: bool = True,
    optional: Names = None,
    units: str | None = None,
    quantity: str | None = None,
    **options: Any,
) -> Fused:
    """Merge models and other predictors with observations into one estimate with error bars.

    Parameters
    ----------
    table : DataFrame
        Has `lat`, `lon`, `time`, `observed` and the inputs.
    members, predictors : str or list of str, optional
        The columns that estimate the observed quantity in its units, and any other inputs.
        A table from `collocate` needs neither.
    method : {"auto", "kriging", "stack", "bnn", "linear", "mean"}
        Fitting "stack" or "bnn" needs the extra ozonekit[networks].
    seed : int
        The same seed gives the same model.
    sources : dict, optional
        Each member's source model, where names such as CESM2_r1i1p1f1 do not tell.
    non_negative : bool, optional
        Whether the quantity cannot go below zero. By default the data decide.
    screen : bool
        Whether gross values are set aside.
    optional : str or list of str, optional
        Predictors that a row may lack. Such a row gets a second fit, without them.
    units, quantity : str, optional
        Label a table that states none. Nothing is converted.
    **options
        For "bnn": `stages`, `preset`, `networks` and `steps`.

    Returns
    -------
    Fused
        The fitted model.

    References
    ----------
    Sun and Archibald (2021), for the methods "stack" and "bnn".

    Examples
    --------
    >>> import numpy as np, pandas as pd, ozonekit as ok
    >>> lat = np.arange(30.0, 60)
    >>> table = pd.DataFrame(dict(lat=lat, lon=5, time="2020-07", ctm=lat, observed=lat + 4))
    >>> fused = ok.fuse(table, "ctm", method="linear")
    >>> fused.predict(table[:2])["mean"].round().tolist()
    [34.0, 35.0]
    """
    settings = FusionSettings(method, seed, non_negative, options)
    given = labelled_inputs(table, members, predictors, units, quantity)
    training = prepare(*given, sources, screen, optional)
    training.report_omissions()
    if training.set_aside:
        warnings.warn(
            f"{training.set_aside.in_words(training.inputs.clock)}. The model's `set_aside` lists "
            "all. If they are real, fit with screen=False.",
            OzonekitWarning,
            stacklevel=2,
        )
    return Fused(settings.fit(training))


@dataclass(frozen=True)
class FusionSettings:
    """How to fit a prepared table. Settings that cannot be fitted here are refused at once."""

    method: str
    seed: int
    non_negative: bool | None
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        checked_options(METHODS, self.method, self.options)
        check_whole_number("seed", self.seed, 0, 2**31 - 1)

    def with_method(self, method: str) -> "FusionSettings":
        """The options belong to one method, so another gets its defaults."""
        return self if method == self.method else replace(self, method=method, options={})

    def fit(self, training: TrainingSet) -> FusionModel:
        if self.method == "mean":  # which reads no predictor
            training = replace(training, optional=training.inputs.predictors)
        fallback = self.fit(training.without_optional()) if training.optional else None
        training = training.fitted()
        rows, observed = training.rows, training.observed
        options = checked_options(METHODS, self.method, self.options)
        model, held = METHODS[self.method].fit(rows, observed, int(self.seed), **options)
        network = StationNetwork.of(rows)
        calibration = calibrate(observed, held, network.step_days)
        stated = self.non_negative is not None
        return FusionModel(
            method=self.method,
            inputs=training.inputs,
            model=model,
            calibration=calibration,
            network=network,
            residuals=Residuals.of(held, calibration),
            limits=FittedRange.of(training, held.distances, network.step_days, stated),
            non_negative=bool(self.non_negative) if stated else is_amount(training),
            inner_scores=_inner_scores(held),
            rows_fitted=len(rows),
            dropped=training.dropped,
            unused=training.unused,
            attrs=as_json(training.labels.to_attrs()),
            screened=training.set_aside or None,
            fallback=fallback and replace(fallback, screened=None, fitted_members=None),
            fitted_members=MemberRecord.fitted(
                [rows, training.unfitted], training.inputs.members, training.unsure
            ),
        )


def _inner_scores(held: HeldOut) -> dict[str, dict[str, float]]:
    estimates = {"rmse": held.estimate.mean}
    if held.rows.members.size:
        estimates["member_mean"] = held.rows.member_mean
    new_site = held.distances.station_km > SAME_PLACE_KM
    kinds = {
        "new sites": new_site,
        "known sites at new times": ~new_site & (held.distances.gap_days > 0),
    }
    return {
        kind: {
            name: float(np.sqrt(np.mean((estimate - held.observed)[part] ** 2)))
            for name, estimate in estimates.items()
        }
        for kind, part in kinds.items()
        if part.any()
    }
