"""What a modeller reads from the drivers: each one's part of the field, pattern, season and lag."""

import numpy as np
import xarray as xr

from ozonekit.errors import OzonekitError
from ozonekit.numerics.time_series.response import remembered
from ozonekit.surrogates.core import SurrogateCore
from ozonekit.surrogates.methods.response import Response
from ozonekit.surrogates.preparation.cell_matrix import root_areas
from ozonekit.surrogates.preparation.drivers import Drivers, Scaling
from ozonekit.surrogates.preparation.timeline import Timeline

_LAGS_SHOWN = 48


def effects(model: SurrogateCore, timeline: Timeline, scores: float = 0.0) -> xr.DataArray:
    """Each driver's effect, moved by so many `scores` of its sd."""
    response, path, scaling = _parts(model, timeline.drivers_at)
    patterns, count = model.response_patterns, len(path.names)
    terms = response.terms.above_reference(timeline.years, path)
    values = np.empty((count, len(timeline), patterns.shape[1]))
    for driver, own in enumerate(np.repeat(np.eye(count), terms.shape[1] // count, axis=1)):
        values[driver] = (terms * own) @ response.coefficients @ patterns
        if scores:
            variance = response.variance(terms * own) @ patterns**2
            for other in path.plausible_changes(timeline.years):
                change = response.departures(timeline.years, other)
                change -= response.departures(timeline.years, path)
                variance += ((change * own) @ response.coefficients @ patterns) ** 2
            values[driver] += scores * np.sqrt(variance)
    layout = model.layout.clear_of("driver", "reference")
    labelled = layout.labelled(layout.on_grid(values), driver=path.names, time=timeline.asked)
    labelled.attrs = {"long_name": "effect of each driver", **_units(model)}
    return labelled.assign_coords(reference=("driver", scaling.reference))


def responses(model: SurrogateCore) -> xr.Dataset:
    """The effect of raising each driver by its fitted sd, and holding it as long as the record."""
    response, path, scaling = _parts(model, model.drivers)
    terms, patterns, record = response.terms, model.response_patterns, model.record
    lags = np.append(0, np.geomspace(record.step, record.end_years + record.step, _LAGS_SHOWN))
    reached = remembered(np.array([-1e-9, 0]), np.array([0.0, 1]), lags, terms.lags)
    months = np.array(record.months or range(1, 13))
    seasonal = terms.seasonal(record.clock.years(record.in_months(12 * 2000 + months - 1)))
    shape = len(path.names), len(terms.lags), seasonal.shape[1], -1
    modes = np.einsum("tl,dlhk,mh->dtmk", reached, response.coefficients.reshape(shape), seasonal)
    weighted = patterns * root_areas(model.layout.observed)
    squares = np.vecdot(modes @ (weighted @ weighted.T), modes).clip(0) / patterns.shape[1]
    step_response = np.sqrt(squares.mean(axis=2))
    half_time = lags[np.argmax(step_response >= step_response[:, -1:] / 2, axis=1)]
    layout, units = model.layout.clear_of("driver", "month", "lag"), _units(model)
    pattern = layout.on_grid(modes[:, -1].mean(axis=1) @ patterns)
    variables = {
        "pattern": layout.labelled(pattern, driver=path.names).drop_attrs(deep=False),
        "season": (("driver", "month"), np.sqrt(squares[:, -1]), units),
        "step_response": (("driver", "lag"), step_response, units),
        "half_time": ("driver", half_time, {"units": "year"}),
        "sd": ("driver", scaling.sd),
    }
    found = xr.Dataset(variables, {"month": months, "lag": ("lag", lags, {"units": "year"})})
    found["pattern"].attrs.update(units)
    return found


def in_words(model: SurrogateCore) -> list[str]:
    """A line for each driver of a model that has a response."""
    found = responses(model)
    units = f" {_units(model).get('units', '')}".rstrip()
    return [
        f"  {name}: a lasting rise of {sd:.3g} changes the field by {size:.2g}{units} RMS, half "
        f"of that {f'after {half_time:.2g} years' if half_time else 'at once'}"
        for name, sd, size, half_time in zip(
            *(found[key].values for key in ("driver", "sd")),
            found["step_response"].values[:, -1],
            found["half_time"].values,
            strict=True,
        )
    ]


def _units(model: SurrogateCore) -> dict[str, str]:
    return {key: value for key, value in model.layout.observed.attrs.items() if key == "units"}


def _parts(model: SurrogateCore, path: object) -> tuple[Response, Drivers, Scaling]:
    if not (model.response and isinstance(path, Drivers) and path.scaling):
        raise OzonekitError(
            f"This {model.settings.method} model has no effects of drivers to show. Fit it with "
            "drivers=, and the method 'auto' or 'structural'."
        )
    return model.response, path, path.scaling
