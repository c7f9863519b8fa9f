"""Open a saved model of any kind."""

from importlib import import_module
from typing import TYPE_CHECKING

from ozonekit.errors import OzonekitError
from ozonekit.io.model_file import model_path, read_model
from ozonekit.io.paths import PathLike

if TYPE_CHECKING:
    from ozonekit.fusion.model import Fused
    from ozonekit.scenarios.family import Family
    from ozonekit.scenarios.steady import Steady
    from ozonekit.surrogates.model import Surrogate

# The module that restores each kind. Only that one is imported, so a small model opens quickly.
KINDS = {
    "surrogate": "ozonekit.surrogates.model",
    "scenarios": "ozonekit.scenarios.family",
    "steady": "ozonekit.scenarios.steady",
    "fleet": "ozonekit.scenarios.fleets.fleet",
    "fusion": "ozonekit.fusion.model",
}


def load(path: PathLike) -> "Surrogate | Family | Steady | Fused":
    """Open a saved model. The file holds only arrays and text, so opening it runs no code.

    Parameters
    ----------
    path
        A file that a model's `save` wrote, or a folder from a command, which holds model.nc.

    Returns
    -------
    Surrogate, Family, Steady or Fused
        The model that was saved. For a type checker, narrow it with `isinstance`.

    Examples
    --------
    >>> import pandas as pd, xarray as xr, ozonekit as ok
    >>> times = pd.date_range("2000", periods=36, freq="MS")
    >>> ozone = xr.DataArray([299.0, 301.0] * 18, {"time": times}, name="ozone")
    >>> ok.emulate(ozone, "mean").save("model.nc")
    >>> ok.load("model.nc").predict(["2010-01-01"]).round().item()
    300.0
    """
    file = model_path(path)
    stored = read_model(file)
    if stored.kind not in KINDS:
        raise OzonekitError(
            f"{file} holds a model of kind {stored.kind!r}; this version reads "
            f"{', '.join(KINDS)}. Upgrade ozonekit."
        )
    try:
        return import_module(KINDS[stored.kind]).restore(stored)
    except KeyError as error:
        raise OzonekitError(
            f"{file} is not a whole model: it lacks {error}. Copy or save it again."
        ) from error
