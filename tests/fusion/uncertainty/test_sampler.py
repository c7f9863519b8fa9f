import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ozonekit as ok
from ozonekit.fusion.uncertainty import sampler
from ozonekit.numerics.space.sphere import unit_vectors
from ozonekit.synthetic.geography import Pattern

DAYS = pd.date_range("2010-01-01", periods=24)


def table_with(errors, sites=80, level=50.0):
    """A member that is right but for `errors(rng, lat, lon)`, which are (day, site)."""
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform((40, 170), (50, 190), (sites, 2)).T
    error = np.broadcast_to(errors(rng, lat, lon), (len(DAYS), sites)).ravel()
    member = level + rng.normal(0, 3, len(error))
    columns = {"lat": np.tile(lat, len(DAYS)), "lon": np.tile(lon, len(DAYS))}
    return pd.DataFrame(columns).assign(
        time=DAYS.repeat(sites), model=member, observed=member + error
    )


def noise(rng, lat, lon):
    return rng.normal(0, 2, (len(DAYS), len(lat)))


def offsets(rng, lat, lon):
    return rng.normal(0, 2, len(lat)) + 0.1 * noise(rng, lat, lon)


def weather(rng, lat, lon):
    return 2 * Pattern.draw(rng, 3000, len(DAYS)).at(lat, lon) + 0.1 * noise(rng, lat, lon)


@pytest.fixture(scope="module")
def table():
    return table_with(lambda *where: noise(*where) + offsets(*where) + weather(*where))


@pytest.fixture(scope="module")
def fused(table):
    return ok.fuse(table, ["model"], method="mean")


def kept(draws, by):
    """The share of a row's variance that is left in a mean over the rows of one group."""
    return draws.groupby(by).mean().var(axis=1).mean() / draws.var(axis=1).mean()


@pytest.mark.parametrize(
    ("errors", "over_sites", "over_days"),
    [(noise, (0, 0.04), (0, 0.09)), (offsets, (0, 0.12), (0.9, 1)), (weather, (0.6, 1), (0, 0.25))],
)
def test_each_kind_of_error_averages_out_as_it_should(errors, over_sites, over_days):
    table = table_with(errors)
    rows = table.assign(lat=table["lat"] + 0.3)
    draws = ok.fuse(table, ["model"], method="mean").sample(rows, 300)
    assert over_sites[0] <= kept(draws, rows["time"]) <= over_sites[1]
    assert over_days[0] <= kept(draws, rows["lat"]) <= over_days[1]


@pytest.mark.parametrize("method", ["mean", "linear", "auto"])
def test_each_row_has_its_mean_and_sd(table, method):
    fused = ok.fuse(table[:480], ["model"], method=method)
    rows = table[300:700].assign(lon=lambda rows: rows["lon"] + 40 * (rows.index % 2))
    draws, predicted = fused.sample(rows), fused.predict(rows)
    assert draws.shape == (400, 100)
    assert np.allclose(draws.std(axis=1), predicted["sd"], rtol=0.02)
    assert np.allclose(draws.mean(axis=1), predicted["mean"], atol=0.01)


def test_the_index_is_kept_and_unusable_rows_are_missing(fused, table):
    rows = table[:4].drop(columns="observed").set_axis(list("abba"))
    rows["model"] = [50, np.nan, 50, 50]
    draws = fused.sample(rows, 3)
    assert draws.index.equals(rows.index)
    assert list(draws.isna().all(axis=1)) == [False, True, False, False]
    assert fused.sample(rows[:0]).shape == (0, 100)
    assert fused.sample(rows[:1], 1).notna().all(axis=None)


def test_draws_depend_on_the_seed_alone(fused, table, tmp_path):
    fused.save(tmp_path / "model.nc")
    rows = table[:200]
    draws = fused.sample(rows, seed=3)
    pd.testing.assert_frame_equal(ok.load(tmp_path / "model.nc").sample(rows, seed=3), draws)
    assert np.allclose(fused.sample(rows[::-1], seed=3)[::-1], draws)
    assert not np.allclose(fused.sample(rows, seed=4), draws)


def test_rows_that_share_no_places_or_times_are_related_as_on_a_grid(fused, table):
    lat, hours = np.linspace(42, 48, 40), DAYS[3] + pd.to_timedelta(np.arange(40), "h")
    grid = pd.MultiIndex.from_product([lat, hours], names=["lat", "time"]).to_frame(index=False)
    grid = grid.assign(lon=179.0, model=50.0)
    alone, among = fused.sample(grid[::41], 1000), fused.sample(grid, 1000)[::41]
    assert alone.mean().std() == pytest.approx(among.mean().std(), rel=0.12)
    assert alone.diff().std(axis=None) == pytest.approx(among.diff().std(axis=None), rel=0.05)


def test_an_amount_stays_above_zero_and_keeps_its_spread(table):
    fused = ok.fuse(table, ["model"], method="mean", non_negative=True)
    rows = table[:40].assign(model=np.linspace(0, 12, 40))
    draws = fused.sample(rows)
    assert draws.min(axis=None) == 0
    assert np.allclose(draws.std(axis=1), fused.predict(rows)["sd"], rtol=0.1)


@pytest.mark.parametrize("options", [{"count": 0}, {"count": 2.5}, {"seed": -1}, {"count": 10**9}])
def test_bad_counts_and_seeds_are_refused(fused, table, options):
    with pytest.raises(ok.OzonekitError):
        fused.sample(table, **options)


@pytest.mark.filterwarnings("ignore:Set aside")
def test_box_means_of_held_out_blocks_are_covered(data):
    table = pd.read_csv(data / "fusion/northwest_temperature.csv.gz", parse_dates=["time"])
    held = table[table["block_fold"] < 2]
    fused = ok.fuse(table.drop(held.index), table.columns[5:13], ["elevation"], "linear")
    box = [held["lat"] // 4, held["lon"] // 6, held["time"]]
    lower, upper = np.quantile(fused.sample(held).groupby(box).mean(), [0.05, 0.95], axis=1)
    assert 0.82 < held["observed"].groupby(box).mean().between(lower, upper).mean() < 0.96


ODD_TABLES = {
    "three sites": lambda table: table[table["lat"].isin(table["lat"][:3])][:12],
    "one step": lambda table: table[:80],
    "two steps": lambda table: table[:160],
    "no error": lambda table: table[:400].assign(observed=table["model"]),
    "one street": lambda table: table[:400].assign(lat=table["lat"] / 1e3, lon=table["lon"] / 1e3),
    "a time a row": lambda table: table[:300].assign(
        time=pd.date_range("2010", periods=300, freq="h")
    ),
    "360 days": lambda table: table[:400].assign(
        time=xr.date_range("2010", periods=5, freq="MS", calendar="360_day").values.repeat(80)
    ),
}


@pytest.mark.parametrize("change", ODD_TABLES.values(), ids=ODD_TABLES)
def test_odd_tables_give_finite_draws(table, change):
    table = change(table)
    fused = ok.fuse(table, ["model"], method="mean")
    rows = pd.concat([table, table.assign(lat=-table["lat"] - 1)])
    draws, predicted = fused.sample(rows, 20), fused.predict(rows)
    assert np.allclose(draws.std(axis=1), predicted["sd"], rtol=0.1, atol=1e-4)


def test_the_order_of_scattered_rows_changes_no_draw(fused, table):
    rows = table[:60].assign(time=pd.date_range("2010", periods=60, freq="7h"))
    assert np.allclose(fused.sample(rows[::-1], 20)[::-1], fused.sample(rows, 20))


def test_draws_that_share_their_fields_keep_their_covariance_and_are_uncorrelated(
    fused, monkeypatch
):
    parts, days = fused._core.error_parts, np.arange(12.0)
    points, km = unit_vectors(np.array([45, 45.5, 48]), np.full(3, 175.0)), np.full(3, 30.0)
    colourings = [kernel.colouring(days) for kernel in parts.kernels]
    grid = sampler.GridSampler(parts, points, parts.shares_at(km), colourings, days > 8)
    monkeypatch.setattr(sampler, "_BATCH_VALUES", 3 * 12 * 300)
    made, draw = [], sampler.RandomField.draw
    monkeypatch.setattr(
        sampler.RandomField, "draw", lambda *given: made.append(given[1]) or draw(*given)
    )

    def drawn(most_uses):
        """(draw, time and place), and the number of random fields that they took."""
        made.clear()
        batches = list(grid.each(np.asarray, 24_001, 0, most_uses))
        return np.hstack(batches).swapaxes(0, 1).reshape(24_001, -1), sum(made)

    (apart, cost), (shared, less) = drawn(1), drawn(10)
    assert less < cost / 3
    assert np.abs(np.cov(shared.T) - np.cov(apart.T)).max() < 0.06
    assert abs(np.mean(shared[:-300] * shared[300:])) < 0.02  # with the next batch
    highest = [np.sort(one)[:, -4] for one in (shared, apart)]
    assert highest[0].mean() == pytest.approx(highest[1].mean(), abs=0.02)
    assert highest[0].std() == pytest.approx(highest[1].std(), rel=0.03)
