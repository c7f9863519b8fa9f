"""`amount` as a size."""

import numpy as np
import pandas as pd
import pytest

import ozonekit as ok
from ozonekit.synthetic.stratosphere import stratosphere_response

pytestmark = pytest.mark.filterwarnings("ignore:No run lies between")
ONE_AT_A_TIME = [(-30, 4), (-15, 4), (0, 4), (15, 4), (30, 4), (0, 1), (0, 10)]
SCATTERED = [(-30, 2), (-21, 9), (-9, 1), (0, 5), (12, 10), (19, 3), (30, 6)]


@pytest.fixture(scope="module")
def run(made):
    def saturating(latitude, amount):
        return amount / (1 + amount / 20) * made.plume(latitude, months=12).mean("time")

    return saturating


def fit(run, points):
    latitudes, amounts = zip(*points, strict=True)
    runs = [run(*point) for point in points]
    return ok.emulate_scenarios(runs, {"amount": amounts, "latitude": latitudes})


@pytest.mark.parametrize("points", [ONE_AT_A_TIME, SCATTERED])
def test_curvature_at_one_place_holds_at_another(run, points, tmp_path):
    fit(run, points).save(tmp_path / "family.nc")
    family = ok.load(tmp_path / "family.nc")
    for latitude, amount in ((24, 9), (-24, 1.5), (8, 0.2)):
        truth, model = run(latitude, amount), family.at(amount=amount, latitude=latitude)
        assert np.linalg.norm(model.predict() - truth) < 0.08 * np.linalg.norm(truth)
        column, gradient = family.column_and_gradient([amount, latitude])
        assert column == pytest.approx(ok.column(truth).item(), rel=0.04)
        ahead = family.column_and_gradient([amount + 1e-6, latitude])[0]
        assert gradient[0] == pytest.approx((ahead - column) / 1e-6, rel=1e-4)


def test_one_amount_is_enough_and_zero_gives_zero(run):
    family = fit(run, [(-15, 4), (0, 4), (15, 4)])
    model = family.at(amount=12, latitude=15)
    np.testing.assert_allclose(model.predict(), 3 * run(15, 4), rtol=1e-6)
    lower, upper = model.column_interval()
    assert 0.05 < (upper - lower) / abs(model.column()) < 0.3
    assert not np.any(family.at(amount=0, latitude=5).interval())
    assert family.column_and_gradient([0, 5])[0] == 0
    assert "taken as proportional" in family.summary()
    with pytest.raises(ok.OzonekitError, match=r"amount=4e\+09 is outside"):
        family.at(amount=4e9, latitude=0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_runs_in_exact_proportion_give_no_warning(run, dtype):
    amounts = [1, 2, 3, 7]
    runs = [(amount * run(0, 1)).astype(dtype) for amount in amounts]
    family = ok.emulate_scenarios(runs, {"amount": amounts})
    assert (family.scores["ratio"] == 1).all()
    assert "predicted exactly" in family.summary()


@pytest.mark.parametrize("amounts", [[1, 2, 4], [0, 2, 4]])
def test_a_background_is_not_scaled_by_the_amount(run, amounts):
    runs = [300 + amount * run(0, 1) for amount in amounts]
    family = ok.emulate_scenarios(runs, {"amount": amounts})
    np.testing.assert_allclose(family.at(amount=3).predict(), 300 + 3 * run(0, 1), atol=0.01)
    assert "no response per unit" in family.summary()


def test_runs_that_vary_one_at_a_time_give_another_altitude_and_amount_together():
    def run(altitude, amount):
        source = {"altitude": altitude, "amount": amount, "spin_up_days": 1096}
        return stratosphere_response(365, latitudes=7, **source).mean("time", keep_attrs=True)

    points = [(16.2, 8), (18.3, 8), (20.4, 8), (18.3, 2), (18.3, 16)]
    design = pd.DataFrame(points, columns=["altitude", "amount"])
    family = ok.emulate_scenarios([run(*point) for point in points], design)
    largest = abs(ok.column(run(20.4, 1)))
    for altitude, amount in ((17.3, 12), (19.4, 3), (19.8, 16)):
        truth, model = run(altitude, amount), family.at(altitude=altitude, amount=amount)
        assert np.linalg.norm(model.predict() - truth) < 0.1 * np.linalg.norm(truth)
        # The column changes sign near 17 km, so its error is set against its range.
        assert abs(model.column() - ok.column(truth)) < 0.1 * largest * amount


@pytest.mark.filterwarnings("ignore::ozonekit.errors.OzonekitWarning")
def test_amounts_at_one_place_do_not_vouch_for_the_other_places(run):
    points = [(-15, 4), (0, 4), (15, 4), (0, 1), (0, 10)]
    runs = [run(*point) * (1 if point[0] else 5) for point in points]
    family = ok.emulate_scenarios(runs, pd.DataFrame(points, columns=["latitude", "amount"]))
    np.testing.assert_allclose(family.at([7.5, 4]).predict(), (runs[1] + runs[2]) / 2, atol=0.01)
    assert family.scores["rmse"].max() > float(abs(runs[0]).mean())
