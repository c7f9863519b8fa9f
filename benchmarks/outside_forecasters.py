"""Forecasters from outside the field, as peers. They need the dependency group `peers`.

Each takes monthly values, as times by cells with no gaps, and gives the next `ahead` months.
"""

import hashlib
from functools import cache, partial

import numpy as np


def auto_ets(matrix, ahead):
    from statsforecast.models import AutoETS

    model = AutoETS(season_length=12)
    return np.column_stack([model.forecast(series, ahead)["mean"] for series in matrix.T])


@cache
def _chronos_2():
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2")


def chronos_2(matrix, ahead, together):
    """The median forecast. Cells go `together` in batches of 100, as Chronos-2's authors advise."""
    _, medians = _chronos_2().predict_quantiles(
        list(matrix.T), ahead, [0.5], cross_learning=together, batch_size=100
    )
    return np.column_stack([median[0].numpy() for median in medians])


PEERS = {
    "AutoETS": auto_ets,
    "Chronos-2": partial(chronos_2, together=False),
    "Chronos-2, cells together": partial(chronos_2, together=True),
}


def forecast(name, matrix, ahead, folder):
    """The peer's forecast, which is kept in `folder`, since all of them take some minutes."""
    matrix = np.ascontiguousarray(matrix, dtype=float)
    key = hashlib.sha256(f"{name} {ahead} {matrix.shape}".encode() + matrix.tobytes())
    path = folder / f"{key.hexdigest()[:16]}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, PEERS[name](matrix / (size := np.abs(matrix).max()), ahead) * size)
    return np.load(path)


def with_gaps_filled(field):
    """Times by cells. A gap gets its calendar month's mean, or else its cell's, or else zero."""
    months = field.groupby("time.month").mean().sel(month=field["time.month"]).drop_vars("month")
    return field.fillna(months).fillna(field.mean("time")).fillna(0).values.reshape(len(field), -1)
