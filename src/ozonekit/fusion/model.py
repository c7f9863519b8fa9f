"""A fitted fusion: its predictions, summary, record and model file."""

import logging
import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from ozonekit.atmosphere.time.steps import DAY
from ozonekit.atmosphere.units import is_concentration
from ozonekit.checks import check_choice, check_level, counted
from ozonekit.display import Summarised
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.evaluation.verdicts import Contest
from ozonekit.fusion.inputs.columns import coordinates, numbers
from ozonekit.fusion.inputs.encoding import Inputs
from ozonekit.fusion.inputs.gaps import fill_absent_sources, offsets_by_place
from ozonekit.fusion.inputs.member_limits import MemberLimits, warn_of_gross
from ozonekit.fusion.inputs.member_record import MemberRecord
from ozonekit.fusion.inputs.network import SAME_PLACE_KM, StationNetwork, Timing
from ozonekit.fusion.inputs.quantities import describe_quantity, stated_step
from ozonekit.fusion.inputs.rows import Rows
from ozonekit.fusion.inputs.screening import ScreenedValues
from ozonekit.fusion.inputs.tables import Table, for_prediction
from ozonekit.fusion.methods.holdout import Model
from ozonekit.fusion.methods.registry import METHODS
from ozonekit.fusion.scenario import Change, Scenario, ScenarioFinder
from ozonekit.fusion.uncertainty.calibration import Calibration, Residuals
from ozonekit.fusion.uncertainty.error_parts import ErrorParts
from ozonekit.fusion.uncertainty.fitted_range import FittedRange
from ozonekit.fusion.uncertainty.sampler import check_sample_size, draw_observations
from ozonekit.io.model_file import Arrays, ModelFile, write_model
from ozonekit.io.outputs import maker
from ozonekit.io.paths import PathLike
from ozonekit.io.tables.labelled import Labels
from ozonekit.numerics.space.sphere import distinct_places, unit_vectors
from ozonekit.numerics.threads import one_thread
from ozonekit.parallel import in_local_threads

_log = logging.getLogger(__name__)

_CHUNK_ROWS, _MOST_THREADS = 50_000, 16
_COLUMNS = ["mean", "sd", "lower", "upper"]
_DETAILS = ["distance_km", "gap_days", "extrapolated"]
_MOST_LISTED = 100


@dataclass(frozen=True)
class FusionModel:
    """All that a fit learnt. The names of the fields are the keys of the model file."""

    method: str
    inputs: Inputs
    model: Model
    calibration: Calibration
    network: StationNetwork
    residuals: Residuals
    limits: FittedRange
    non_negative: bool
    inner_scores: dict[str, dict[str, float]]  # by kind of held-out row
    rows_fitted: int
    dropped: dict[str, int]  # rows, by reason
    unused: dict[str, str]  # the reason, by column
    attrs: dict[str, Any]  # the table's own, such as its units
    screened: ScreenedValues | None
    fallback: "FusionModel | None"  # the fit without the predictors that a row may lack
    fitted_members: MemberRecord | None = None  # the reference of a scenario

    @cached_property
    def labels(self) -> Labels:
        """What the fitted table held."""
        return Labels.of(self.attrs)

    @cached_property
    def timing(self) -> Timing:
        return Timing.of(self.inputs.clock, self.network.steps, stated_step(self.labels))

    @cached_property
    def scenarios(self) -> ScenarioFinder:
        units = self.labels.units
        by_ratio = self.non_negative and (not units or is_concentration(units))
        ranges = self.limits.ranges(self.inputs)
        return ScenarioFinder(self.inputs, self.timing, ranges, self.fitted_members, by_ratio)

    @cached_property
    def member_limits(self) -> dict[str, MemberLimits]:
        ranges = self.limits.ranges(self.inputs)[: len(self.members)]
        medians = ranges.mean(axis=1)
        if self.fitted_members:
            by_source = pd.DataFrame(self.fitted_members.sources).median().fillna(0).to_numpy()
            medians = (self.inputs.source_weights > 0) @ by_source
        return {
            name: MemberLimits(least, greatest, median if self.scenarios.by_ratio else None)
            for name, (least, greatest), median in zip(self.members, ranges, medians, strict=True)
        }

    @property
    def set_aside(self) -> pd.DataFrame:
        """The gross values that were not fitted: site, lat, lon, time, column, value and reason."""
        return (self.screened or ScreenedValues.none()).table(self.inputs.clock)

    @property
    def members(self) -> list[str]:
        return list(self.inputs.members)

    @property
    def predictors(self) -> list[str]:
        return list(self.inputs.predictors)

    def prepared(self, rows: Table, time_zone: str | None = None) -> pd.DataFrame:
        """A user's rows, with the names, clock and units of the fit, and no gross member."""
        count = len(self.inputs.source_names)
        fitted = self.limits.least[:count], self.limits.greatest[:count]
        step = self.timing.step
        labels = replace(self.labels, interval=self.labels.interval or (step.name if step else ""))
        has_dates = bool(step and step >= DAY and not (self.timing.stamps % 1).any())
        table = for_prediction(
            rows, labels, self.members, self.predictors, fitted, time_zone, has_dates
        )
        sound, examples = {}, {}
        for name, values in zip(self.members, numbers(table, self.members).T, strict=True):
            if (gross := self.member_limits[name].is_gross(values)).any():
                sound[name], examples[name] = np.where(gross, np.nan, values), values[gross][0]
        warn_of_gross(examples)
        return self.with_absent_sources(table.assign(**sound))

    def with_absent_sources(self, rows: pd.DataFrame) -> pd.DataFrame:
        """With a source's gaps filled from how it differs from the others in the same place.

        Gaps remain at the stations, and where `rows` do not show that. `encode` fills those from
        the offsets that were fitted, which hold only near the stations.
        """
        if not self.inputs.local_offsets:
            return rows
        members, weights = numbers(rows, self.members), self.inputs.source_weights
        absent = ~np.isnan(members) @ weights == 0
        if not (gappy := absent.any(axis=1) & ~absent.all(axis=1)).any():
            return rows
        lat, lon = coordinates(rows)
        placed = np.flatnonzero(np.isfinite(lat + lon))
        first, place = distinct_places(lat[placed], lon[placed])
        km = self.network.nearest_station(unit_vectors(lat[placed[first]], lon[placed[first]]))[0]
        needed = np.isin(place, place[gappy[placed]]) & (km > SAME_PLACE_KM)[place]
        if not needed.any():
            return rows
        own, place = members[placed[needed]], pd.factorize(place[needed])[0]

        def difference(one: int, other: int) -> np.ndarray:
            return pd.Series(own[:, one] - own[:, other]).groupby(place).mean().to_numpy()

        present = ~np.isnan(own)
        offsets = offsets_by_place(present, int(present.sum(axis=0).argmax()), difference)
        members[placed[needed]] = fill_absent_sources(own, offsets[place], weights)
        return rows.assign(**dict(zip(self.members, members.T, strict=True)))

    def encode(self, rows: pd.DataFrame) -> tuple[Rows, np.ndarray]:
        """`Inputs.encode` for `prepared` rows, each at the time of its step."""
        days = self.timing.days(rows["time"])
        return self.inputs.encode(rows, days, self.limits.ranges(self.inputs))

    def lacking(self, rows: pd.DataFrame) -> np.ndarray:
        """Which rows lack a predictor that the model cannot do without."""
        return np.isnan(numbers(rows, (self.fallback or self).predictors)).any(axis=1)

    def predict_prepared(
        self, rows: pd.DataFrame, level: float = 0.9, details: bool = False
    ) -> pd.DataFrame:
        """The method's own prediction for `prepared` rows, whose members are taken as they are."""
        names = _COLUMNS + _DETAILS if details else _COLUMNS
        values = np.full((len(rows), len(names)), np.nan)
        chunks, threads = _by_place(rows), min(cpu_count(), _MOST_THREADS)
        estimates = in_local_threads(
            lambda chunk: self._with_fallback(rows.iloc[chunk], level), chunks, threads, 2 * threads
        )
        with one_thread():
            for chunk, estimate in zip(chunks, estimates, strict=True):
                values[chunk] = estimate[:, : len(names)]
        result = pd.DataFrame(values, index=rows.index, columns=names, copy=False)
        if (lost := np.isnan(values[:, 0])).any():
            _log.info(
                "No prediction for %s rows without a place, time or input.", f"{lost.sum():,}"
            )
            if count := self.lacking(rows[lost]).sum():
                warnings.warn(
                    f"{count:,} rows lack a predictor, and get no prediction. If a gap means zero, "
                    "as for people at sea, fill it with zeros. Otherwise name the predictor in "
                    "`optional=` when fitting, and such rows get a fit without it.",
                    OzonekitWarning,
                    stacklevel=3,
                )
        return result.astype({"extrapolated": bool}) if details else result

    def predict(
        self,
        rows: pd.DataFrame,
        reference: pd.DataFrame | None,
        level: float,
        details: bool,
        above: float | None = None,
    ) -> pd.DataFrame:
        """`Fused.predict`, for rows that are already `prepared`."""
        check_above(above)
        if scenario := self.scenarios.find(rows, reference):
            return self.with_chance(self.change(scenario, level, details).prediction(level), above)
        return self.with_chance(self.predict_prepared(rows, level, details), above)

    def with_chance(self, predicted: pd.DataFrame, above: float | None) -> pd.DataFrame:
        """With the column `above`, if a level is given."""
        if above is None:
            return predicted
        scores = (above - predicted["mean"].to_numpy()) / predicted["sd"].to_numpy()
        return predicted.assign(above=self.calibration.chance_above(scores))

    def predict_as_given(self, rows: Table) -> pd.DataFrame:
        """For a study of the method itself, in which changed members are no scenario."""
        return self.predict_prepared(self.prepared(rows))

    def change(self, scenario: Scenario, level: float = 0.9, details: bool = True) -> Change:
        changed, usable = self.encode(scenario.rows)
        if len(changed):  # another unit is no scenario
            self.limits.check_units(changed, self.inputs, self.labels.units)
        predict = partial(self.predict_prepared, level=level, details=details)
        change = scenario.applied(predict, self.non_negative)
        if details and len(changed):
            outside = self.limits.exceeded(changed, self.network.distances(changed))
            flags = change.reference["extrapolated"].to_numpy(copy=True)
            flags[usable] |= outside
            change.reference["extrapolated"] = flags
        return change

    def sample(
        self,
        rows: pd.DataFrame,
        count: int,
        seed: int,
        reference: pd.DataFrame | None = None,
        of_change: bool = False,
    ) -> pd.DataFrame:
        """`Fused.sample`, for rows that are already `prepared`."""
        check_sample_size(len(rows), count, seed)
        if scenario := self.scenarios.find(rows, reference):
            change = self.change(scenario)
            before = self._draws(scenario.reference, change.reference, count, seed)
            draws = change.draws(before, seed)
            if of_change:
                draws -= before
                draws[~change.is_stated] = np.nan
        elif of_change:
            raise OzonekitError(
                "change=True needs a scenario, and these members show no change from the fitted "
                "ones. Give reference=, the same rows with the members unchanged."
            )
        else:
            draws = self._draws(rows, self.predict_prepared(rows, details=True), count, seed)
        return pd.DataFrame(draws, rows.index, pd.RangeIndex(count, name="draw"), copy=False)

    def _draws(
        self, rows: pd.DataFrame, predicted: pd.DataFrame, count: int, seed: int
    ) -> np.ndarray:
        usable = predicted["mean"].notna().to_numpy()
        draws = np.full((len(rows), count), np.nan, dtype=np.float32)
        if usable.any():
            known = predicted[usable].assign(days=self.timing.days(rows["time"][usable]))
            known["lat"], known["lon"] = coordinates(rows.loc[usable, ["lat", "lon"]])
            known["new_time"] = self.network.is_new_time(known["gap_days"].to_numpy())
            draws[usable] = draw_observations(
                known, self.error_parts, self.non_negative, count, seed
            )
        return draws

    @cached_property
    def error_parts(self) -> ErrorParts:
        """The errors' correlation in space and time, fitted to `residuals` on first use."""
        return ErrorParts.fit(self.residuals, self.network, self.inputs.clock.year_days)

    def record(self) -> dict[str, Any]:
        """The quantity, inputs, settings, repairs and dropped rows of the fit, as JSON values."""
        gross = self.set_aside  # a stuck network can give millions, so only the first are listed
        first = gross.head(_MOST_LISTED).astype({"time": str}).to_dict("records")
        labels = self.labels.noting(settings={"method": self.method}, dropped=self.dropped)
        return {
            "source": maker(),
            "quantity": labels.quantity,
            "description": describe_quantity(labels.quantity, stated_step(labels)),
            "units": labels.units,
            "members": self.members,
            "sources": list(self.inputs.member_sources),
            "predictors": self.predictors,
            "unused_columns": self.unused,
            "fitted_to": list(labels.inputs),
            "settings": dict(labels.settings),
            "repairs": list(labels.repairs),
            "set_aside": {"count": len(gross), "first": first},
            "rows_fitted": self.rows_fitted,
            "dropped_rows": dict(labels.dropped),
        }

    def summary(self) -> str:
        """What was fitted, what was left out, and the errors of the inner folds."""
        inputs = self.inputs
        lines = [
            f"Method {self.method}: {METHODS[self.method].description}",
            f"Fitted to {self.rows_fitted:,} rows at {len(self.network.points):,} sites and "
            f"{counted(len(self.network.steps), 'time step')}",
            f"Inputs: {counted(len(inputs.members), 'member')} from "
            f"{counted(len(inputs.source_names), 'source')}, "
            f"{counted(len(inputs.predictors), 'predictor')}",
            *(f"Dropped {count:,} rows with {reason}" for reason, count in self.dropped.items()),
            *(f"Left out {name}: {reason}" for name, reason in self.unused.items()),
        ]
        if self.screened:
            lines.append(self.screened.in_words(inputs.clock))
        if self.fallback:
            optional = [name for name in self.predictors if name not in self.fallback.predictors]
            lines.append(f"A row that lacks {' or '.join(optional)} gets a fit without them")
        if self.non_negative:
            lines.append("Means and bounds are kept from going below zero")
        for kind, scores in self.inner_scores.items():
            line = f"RMSE in the inner folds, {kind}: {scores['rmse']:.3g}"
            if "member_mean" in scores and self.method != "mean":
                line += f" (member mean {scores['member_mean']:.3g})"
                contest = Contest.of(scores["rmse"], {"the member mean": scores["member_mean"]})
                if contest and contest.tone != "good":
                    line += f": {contest.in_words()}"
            lines.append(line)
        return "\n".join(lines)

    def _with_fallback(self, rows: pd.DataFrame, level: float) -> np.ndarray:
        values = np.full((len(rows), len(_COLUMNS + _DETAILS)), np.nan)
        encoded, usable = self.encode(rows)
        if usable.any():
            values[usable] = self._estimates(encoded, level)
        if self.fallback and not usable.all():
            values[~usable] = self.fallback._with_fallback(rows[~usable], level)
        return values

    def _estimates(self, given: Rows, level: float) -> np.ndarray:
        self.limits.check_units(given, self.inputs, self.labels.units)
        rows = self.limits.clip_predictors(given)
        estimate, distances = self.model.predict(rows), self.network.distances(rows)
        sd = self.calibration.sd(rows, distances, estimate)
        half_width = self.calibration.half_width(level) * sd
        floor = self.limits.floor(rows) if self.non_negative else -np.inf
        mean = np.maximum(estimate.mean, floor)
        lower, upper = np.maximum(mean - half_width, floor), mean + half_width
        outside = self.limits.exceeded(given, distances)
        return np.column_stack(
            [mean, sd, lower, upper, distances.station_km, distances.gap_days, outside]
        )


@dataclass(frozen=True, repr=False)
class Fused(Summarised):
    """Models and observations merged: predicts a mean and an interval at any place and time.

    `fuse` and `load` make one.

    Attributes
    ----------
    method : str
        The method that was fitted.
    members, predictors : list of str
        The columns that `predict` reads.
    rows_fitted : int
        The number of rows that were fitted.
    dropped : dict
        The number of rows that were not fitted, by reason.
    unused : dict
        The reason for each column that was left out.
    set_aside : DataFrame
        The gross values: site, lat, lon, time, column, value and reason.
    """

    _core: FusionModel

    @property
    def method(self) -> str:
        return self._core.method

    @property
    def members(self) -> list[str]:
        return self._core.members

    @property
    def predictors(self) -> list[str]:
        return self._core.predictors

    @property
    def rows_fitted(self) -> int:
        return self._core.rows_fitted

    @property
    def dropped(self) -> dict[str, int]:
        return dict(self._core.dropped)

    @property
    def unused(self) -> dict[str, str]:
        return dict(self._core.unused)

    @property
    def set_aside(self) -> pd.DataFrame:
        return self._core.set_aside

    def predict(
        self,
        rows: Table,
        level: float = 0.9,
        details: bool = False,
        *,
        above: float | None = None,
        reference: Table | None = None,
        time_zone: str | None = None,
    ) -> pd.DataFrame:
        """The mean and the interval of a new observation at each row.

        In a scenario, the models are changed. The unchanged models are then fused, and the change
        is applied to that result: as a ratio for a concentration, and otherwise as a difference.

        Parameters
        ----------
        rows : DataFrame
            Has lat, lon, time and the inputs. A time stands for the fitted step that holds it.
        level : float
            The share of observations that the interval should hold.
        details : bool
            Add `distance_km` to the nearest station, `gap_days` to the nearest fitted time, and
            `extrapolated`: further from the data than the fit could test.
        above : float, optional
            A level in the fitted units. Adds `above`, the chance that an observation exceeds it.
        reference : DataFrame, optional
            The same rows with the members unchanged or, for another period, the same places in the
            fitted one. By default it is the members that were fitted, known only at the stations.
        time_zone : str, optional
            The clock of times that state none.

        Returns
        -------
        DataFrame
            `mean`, `sd`, `lower` and `upper`, on the index of `rows`. A row without a place, a
            time, any member, or a predictor that is not optional, gets NaN. A scenario adds
            `change`, `change_sd`, `change_lower` and `change_upper`.

        Examples
        --------
        >>> import numpy as np, pandas as pd, ozonekit as ok
        >>> lat = np.arange(30.0, 60)
        >>> table = pd.DataFrame(dict(lat=lat, lon=5, time="2020-07", ctm=lat, observed=lat + 4))
        >>> fused = ok.fuse(table, "ctm", method="linear")
        >>> fused.predict(table[:1].assign(lat=44.5, ctm=46))["mean"].round().tolist()
        [50.0]
        >>> fused.predict(table[:1].assign(ctm=24), reference=table[:1])["change"].round(1).tolist()
        [-6.8]
        """
        check_level(level)
        before = None if reference is None else self._core.prepared(reference, time_zone)
        prepared = self._core.prepared(rows, time_zone)
        return self._core.predict(prepared, before, level, details, above)

    def sample(
        self,
        rows: Table,
        count: int = 100,
        seed: int = 0,
        *,
        reference: Table | None = None,
        change: bool = False,
        time_zone: str | None = None,
    ) -> pd.DataFrame:
        """Draws of a new observation at each row.

        Within a draw, errors are related in space and time as held-out errors are, so the spread
        of any average over rows is that average's uncertainty. Draw all its rows in one call.

        Parameters
        ----------
        rows, reference, time_zone
            As for `predict`.
        count : int
            The number of draws.
        seed : int
            The same seed gives the same draws.
        change : bool
            Give draws of a scenario's change from its reference, and not of its values.

        Returns
        -------
        DataFrame
            A column for each draw, on the index of `rows`.

        Examples
        --------
        >>> import numpy as np, pandas as pd, ozonekit as ok
        >>> lat = np.arange(30.0, 60)
        >>> table = pd.DataFrame(dict(lat=lat, lon=5, time="2020-07", ctm=lat, observed=lat + 4))
        >>> fused = ok.fuse(table, "ctm", method="linear")
        >>> fused.sample(table[:3], count=50).shape
        (3, 50)
        """
        before = None if reference is None else self._core.prepared(reference, time_zone)
        return self._core.sample(self._core.prepared(rows, time_zone), count, seed, before, change)

    def summary(self) -> str:
        """What was fitted, what was left out, and the errors of the inner folds.

        Returns
        -------
        str
            A few lines of text.

        Examples
        --------
        >>> import numpy as np, pandas as pd, ozonekit as ok
        >>> lat = np.arange(30.0, 60)
        >>> table = pd.DataFrame(dict(lat=lat, lon=5, time="2020-07", ctm=lat, observed=lat + 4))
        >>> fused = ok.fuse(table, "ctm", method="linear")
        >>> fused.summary().splitlines()[1]
        'Fitted to 30 rows at 30 sites and 1 time step'
        """
        return self._core.summary()

    def save(self, path: PathLike) -> None:
        """Write one NetCDF file, which `load` opens.

        Parameters
        ----------
        path : str or Path
            The file to write.

        Examples
        --------
        >>> import numpy as np, pandas as pd, ozonekit as ok
        >>> lat = np.arange(30.0, 60)
        >>> table = pd.DataFrame(dict(lat=lat, lon=5, time="2020-07", ctm=lat, observed=lat + 4))
        >>> ok.fuse(table, "ctm", method="linear").save("model.nc")
        >>> ok.load("model.nc").members
        ['ctm']
        """
        arrays = Arrays()
        metadata = arrays.pack(self._core)
        write_model(ModelFile("fusion", metadata, {"arrays": arrays.dataset}), path)


def check_above(above: object) -> None:
    is_number = isinstance(above, Real) and not isinstance(above, bool)
    if above is not None and not (is_number and np.isfinite(np.asarray(above))):
        raise OzonekitError(
            f"The level is {above!r}. Give one number in the fitted units, such as above=70."
        )


def _by_place(rows: pd.DataFrame) -> list[np.ndarray]:
    """Row numbers in chunks that keep a place's steps together, since they share most work."""
    order = np.argsort(numbers(rows, ["lat"])[:, 0], kind="stable")
    return [order[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS)]


def restore(stored: ModelFile) -> Fused:
    """The model that `Fused.save` wrote."""
    metadata, arrays = dict(stored.metadata), Arrays(stored.groups["arrays"])
    if stored.format < 2:
        inputs = metadata["inputs"] | {"local_offsets": None}
        metadata = metadata | {"inputs": inputs, "screened": None, "fallback": None}
    check_choice("method", metadata["method"], METHODS)
    model = METHODS[metadata["method"]].model
    core = arrays.unpack(FusionModel, metadata | {"fallback": None}, model=model)
    fallback = arrays.unpack(FusionModel, metadata["fallback"], model=model)
    return Fused(replace(core, fallback=fallback))
