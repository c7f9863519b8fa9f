from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.surrogates.assessment.backtest import emulate_and_assess
from ozonekit.surrogates.large import passes, survey

pytestmark = pytest.mark.filterwarnings("ignore:In back-tests", "ignore:This model grows")
AHEAD = pd.date_range("2014", "2019", freq="37D")


@pytest.fixture(scope="module")
def field(make_waves):
    field = make_waves(pd.date_range("2014", periods=200, freq="7D"), lats=60, levs=20, noise=0)
    noise = np.random.default_rng(0).standard_normal(field.shape) * np.linspace(0.02, 0.1, 60)
    return field.copy(data=field.values + noise)


@pytest.fixture
def as_if_large(monkeypatch):
    def shrink_limits():
        monkeypatch.setattr(survey, "MOST_VALUES_IN_MEMORY", 1000)
        monkeypatch.setattr(survey, "SAMPLE_CELLS", (200, 200))
        monkeypatch.setattr(passes, "PIECE_VALUES", 10_000)

    return shrink_limits


def rms(array):
    return float(np.sqrt((array**2).mean()))


@pytest.mark.parametrize(
    ("method", "tolerance"),
    [
        ("mean", 1e-5),
        ("climatology", 1e-4),
        ("persistence", 1e-4),
        ("c-bopdmd", 2e-3),
        ("auto", 0.015),
    ],
)
def test_the_model_is_the_one_fitted_in_memory(method, tolerance, field, as_if_large):
    whole = ok.emulate(field, method, rank=4)
    as_if_large()
    streamed = ok.emulate(field.chunk(time=9), method, rank=4)
    assert rms(streamed.predict(AHEAD) - whole.predict(AHEAD)) < tolerance
    for call in ("interval", "column_interval"):
        widths = [np.subtract(*getattr(m, call)(AHEAD)).mean("time") for m in (streamed, whole)]
        assert rms(widths[0] / widths[1] - 1) < 0.15


def counting(field):
    """The field in chunks of five times, and a list that grows by one as any is read."""
    reads, lazy = [], field.chunk(time=5)
    counted = lazy.data.map_blocks(lambda block: reads.append(1) or block, meta=lazy.data._meta)
    return lazy.copy(data=counted), reads


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize("chunks", [{"time": 7}, {"lat": 25}, {"time": 90, "lev": 3}])
def test_pieces_are_read_into_one_array_however_the_field_is_chunked(chunks, threads, field):
    cuts, pieces = [slice(0, 30), slice(30, 160), slice(160, 230)], []
    for n, piece in enumerate(passes.read_pieces(field.chunk(chunks).variable, cuts, threads)):
        np.testing.assert_array_equal(piece, field.values.reshape(200, -1)[cuts[n]])
        pieces.append(piece)
    assert len(pieces) == 3 and np.shares_memory(pieces[0], pieces[2])


def test_two_passes_and_a_glance_read_the_field(field, as_if_large):
    as_if_large()
    lazy, reads = counting(field)
    ok.emulate(lazy, "c-bopdmd").interval(AHEAD)
    assert len(reads) <= 2 * 40 + 4


def test_three_passes_give_the_model_and_its_back_test(field, as_if_large):
    as_if_large()
    lazy, reads = counting(field)
    emulate_and_assess(lazy, "c-optdmd", rank=4)
    assert len(reads) <= 3 * 40 + 2 * 4


@pytest.mark.filterwarnings("ignore:Set aside")
@pytest.mark.parametrize("gaps", [np.s_[:0], np.s_[20:190:7, :5], np.s_[170:190, :5]])
def test_sharing_the_passes_changes_no_result(gaps, field, as_if_large):
    as_if_large()
    spoilt = field.copy()
    spoilt[gaps], spoilt[30, 7, 7] = np.nan, -999
    lazy = spoilt[::-1].chunk(time=9)
    model, tested = emulate_and_assess(lazy, "c-optdmd", rank=4)
    alone = ok.emulate(lazy, "c-optdmd", rank=4)
    xr.testing.assert_allclose(model.predict(AHEAD), alone.predict(AHEAD), rtol=1e-6)
    scores = ok.backtest(lazy, "c-optdmd", rank=4).scores
    pd.testing.assert_frame_equal(tested.scores, scores, rtol=1e-4, atol=1e-5)


def test_held_out_times_do_not_reach_the_back_test_through_the_shared_passes(field, as_if_large):
    as_if_large()
    changed = field.copy()
    changed[141:] += np.linspace(0, 1, 60)
    one, other = (emulate_and_assess(f.chunk(time=9), "c-optdmd", rank=4) for f in (field, changed))
    assert rms(one[0].predict(AHEAD) - other[0].predict(AHEAD)) > 0.05
    xr.testing.assert_equal(one[1].model.predict(AHEAD), other[1].model.predict(AHEAD))


def test_masks_gaps_and_shuffled_times(field, as_if_large, tmp_path):
    rng = np.random.default_rng(1)
    masked = field.where(rng.random(field.shape) > 0.2)
    masked[:, :2, :9] = masked[50] = np.nan
    as_if_large()
    ok.emulate(masked[rng.permutation(200)], "c-optdmd", rank=4).save(tmp_path / "model.nc")
    predicted = ok.load(tmp_path / "model.nc").predict(field.time)
    np.testing.assert_array_equal(predicted.isnull().any("time"), masked.isnull().all("time"))
    assert rms((predicted - field).where(masked.isnull())) < 0.07


def test_infinity_outside_the_sample_is_refused(field, as_if_large):
    as_if_large()
    spoilt = field.copy()
    spoilt[77, 3, 3] = np.inf
    with pytest.raises(ok.OzonekitError, match="infinite"):
        ok.emulate(spoilt, "mean")


def test_a_late_response_that_rounding_makes_a_staircase_is_not_set_aside(as_if_large, monkeypatch):
    """As at the top of a difference between two runs that are stored in single precision."""
    as_if_large()
    monkeypatch.setattr(passes, "PIECE_VALUES", 33 * 600)
    rng, days = np.random.default_rng(0), pd.date_range("2014", periods=365)
    since = (np.arange(365)[:, None] - rng.uniform(150, 300, 600)).clip(0)
    values = np.rint(np.cumsum((since > 0) * rng.exponential(1, since.shape), axis=0)) * 2.0**-41
    late = xr.DataArray(values, {"time": days}, ("time", "cell"))
    assert "Set aside" not in ok.emulate(late, "mean").summary()


@pytest.mark.parametrize("method", ["c-optdmd", "persistence"])
def test_bad_values_are_set_aside_in_the_same_two_passes(method, field, as_if_large):
    as_if_large()
    clean = ok.emulate(field, method, rank=4)
    wrong = np.random.default_rng(0).choice(
        [0, -999, 1e20, 150], field.shape, p=[0.99] + [1 / 300] * 3
    )
    spoilt = field.where(wrong == 0, wrong)
    spoilt[100] = 1000 * field[100]
    spoilt[60:65] = 0
    lazy, reads = counting(spoilt)
    count = int((spoilt != field).sum())
    with pytest.warns(ok.OzonekitWarning, match=f"{count:,} bad values.*all at 2015-02-25"):
        model = ok.emulate(lazy, method, rank=4)
    assert (
        len(reads) <= 2 * 40 + 4
        and model._core.layout.nonnegative == clean._core.layout.nonnegative
    )
    assert rms(model.predict(AHEAD) - clean.predict(AHEAD)) < 0.03


def test_a_back_test_scores_every_cell(field, as_if_large):
    whole = ok.backtest(field, "c-optdmd", rank=4).scores
    as_if_large()
    streamed = ok.backtest(field.chunk(time=9), "c-optdmd", rank=4).scores
    np.testing.assert_allclose(streamed.rmse, whole.rmse, rtol=0.05)
    assert streamed.coverage[0] == pytest.approx(0.9, abs=0.02)


def test_a_cluster_that_loses_a_worker_gives_the_same_results(
    field, monthly, as_if_large, tmp_path
):
    from distributed import LocalCluster

    from ozonekit import progress
    from ozonekit.parallel import cluster

    grid = {"methods": ["c-optdmd"], "ranks": [4], "windows": [3], "horizons": [1]}
    table = ok.sweep(monthly, **grid)
    as_if_large()
    field.to_netcdf(tmp_path / "run.nc")

    def fit():
        return ok.emulate(ok.open_field(tmp_path / "run.nc"), "c-bopdmd", rank=4).predict(AHEAD)

    alone = fit()
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **options) as local, cluster(local.scheduler_address):
        victims = [local.workers[0].process.process]

        @contextmanager
        def kill_after_the_first_step(description, steps):
            yield lambda: victims and victims.pop().kill()

        with progress.shown_by(kill_after_the_first_step):
            xr.testing.assert_allclose(fit(), alone, rtol=1e-6)
        assert not victims
        assert local.scheduler.n_tasks >= 8
        pd.testing.assert_frame_equal(ok.sweep(monthly, **grid), table)


def test_the_recent_climatology_is_the_one_fitted_in_memory(field, as_if_large):
    field = field.assign_coords(time=pd.date_range("2000", periods=200, freq="MS"))
    whole = ok.emulate(field, "recent-climatology")
    as_if_large()
    streamed = ok.emulate(field.chunk(time=9), "recent-climatology")
    assert rms(streamed.predict("2030") - whole.predict("2030")) < 1e-4
