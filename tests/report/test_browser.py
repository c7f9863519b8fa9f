"""Each command's report, in Chromium at a phone's width, on input with hostile names."""

import json

import pytest

from tests.report.conftest import PHONE

MARKUP, FORMULA, MATHS = "<script>alert(1)</script>", "=1+1", "$x^$"
NAME = f"{MARKUP} {FORMULA} {MATHS}"
FILE = f"<img src=x>{MATHS}.nc"


@pytest.fixture
def report(cli, on_a_phone, tmp_path):
    def run(*arguments):
        done = cli(*arguments, "--report", "-o", tmp_path / "out")
        assert done.status == 0, done.err
        assert "report.html" in done.out
        page = on_a_phone(tmp_path / "out" / "report.html")
        assert page.faults == []
        assert page.lead_top < 0.6 * PHONE["height"]
        return page

    return run


@pytest.fixture
def saved(tmp_path):
    def save(field, name=FILE):
        field.assign_attrs(long_name=NAME).to_netcdf(tmp_path / name)
        return tmp_path / name

    return save


def test_emulate(report, saved, make_field):
    file = saved(make_field("lev", "lat"))
    page = report("emulate", file, "--method", "c-optdmd", "--rank", 2)
    assert f"Surrogate of {NAME}" in page.text
    assert FILE in page.text
    assert {"Column", "RMSE", "Mean", "Eigenvalues", "DMD mode 1", "POD mode 1"} <= {*page.titles}
    assert {"Pressure (hPa)", "Column (DU)", "90 % interval", "unit circle"} <= {*page.labels}


def test_sweep(report, saved, make_field):
    file = saved(make_field("lat", units=f"<b>{MATHS}"))
    options = "--methods", "dmd,c-optdmd", "--ranks", "2,4", "--windows", "2,3", "--horizons", 1
    page = report("sweep", file, "--variable", "o3", *options)
    assert {"Field error against rank", "Field error against the length of the fit"} <= {
        *page.titles
    }
    assert any(f"<b>{MATHS}" in label for label in page.labels)
    assert "picked on the times that score it" in page.text


def test_scenarios(report, saved, make_field, tmp_path):
    lines, name = ["method = 'climatology'"], f"<i>{MATHS}"
    for size in (1, 2, 3):
        field = make_field("lat", units="DU")
        saved(field.copy(data=field.values * 20 * size**2), f"{size}.nc")
        lines += ["[[run]]", f"files = '{size}.nc'", f"'{name}' = {size}"]
    (tmp_path / "spec.toml").write_text("\n".join(lines))
    page = report("scenarios", tmp_path / "spec.toml")
    assert f"Scenarios of {NAME}" in page.text
    assert {f"Column against {name}", "Error in the field", f"Run at {name} 2"} <= {*page.titles}
    assert name in page.labels


def test_trends(report, saved, make_field):
    page = report("trends", saved(make_field("lat", "lon", trend=0.1)), "--variable", "o3")
    assert f"Trends in {NAME}" in page.text
    assert FILE in page.text
    assert "The field rises in 100" in page.text
    assert {"Trend", "Uncertainty of the trend", "Mean over the area"} <= {*page.titles}


def test_fuse_a_table(report, make_table, tmp_path):
    members = ["<script>", FORMULA, MATHS, "臭氧"]
    table = make_table(members=members).replace({"site 0": MARKUP, "site 1": FORMULA})
    table["zone"] = (table["lat"] > 40).map({True: MARKUP, False: MATHS})
    table.to_csv(file := tmp_path / "<b>sites.csv", index=False)
    options = "--method", "linear", "--splits", "sites", "--folds", 2, "--regions", "zone"
    page = report("fuse", "--table", file, "--members", *members, *options)
    assert {*members} <= {*page.labels}
    assert MARKUP in page.text
    assert file.name in page.text
    assert str(tmp_path) not in page.text


def test_compare(report, make_table, tmp_path):
    table = make_table(members=["<script>", MATHS])
    table.assign(**{MATHS: table["observed"] + 2}).to_csv(file := tmp_path / "t.csv", index=False)
    page = report("compare", "--table", file, "--members", "<script>", MATHS, "--units", "ppb")
    assert (
        f"Of 2 models, {MATHS} is closest to the observations, with an RMSE of 2 ppb" in page.text
    )
    assert page.titles == ["Taylor diagram", "RMSE", "Bias"]


def test_the_demo_of_fuse_and_its_exposure(cli, on_a_phone, report, tmp_path):
    assert cli("demo", "fuse", "--size", "tiny", "--method", "linear", "-o", tmp_path).status == 0
    page = on_a_phone(tmp_path / "report.html")
    assert page.faults == []
    assert page.text.startswith("Synthetic demo")
    assert page.titles[0] == "Fused mean"
    assert {"Held-out sites", "Fused mean", "Uncertainty", "Importance"} <= {*page.titles}

    def box(name, west):
        ring = [[west, 20], [west + 30, 20], [west + 30, 50], [west, 50], [west, 20]]
        shape = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": {"name": name}, "geometry": shape}

    names = ["<script>", FORMULA, MATHS]
    features = [box(name, 30 * number) for number, name in enumerate(names)]
    regions = tmp_path / "regions.geojson"
    regions.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    page = report("exposure", tmp_path, "--regions", regions, "--above", 35, "--draws", 20)
    assert {*names} <= {*page.labels}
    assert {"Mean", "Regions compared", "Above 35 ppb", "<script> in time"} <= {*page.titles}
    assert not page.text.startswith("Synthetic demo")


def test_the_browser_notices_a_bad_page(on_a_phone, tmp_path):
    page = '<p style="width: 50rem">wide</p><img alt="Lost" src="absent.png">'
    (tmp_path / "bad.html").write_text(page)
    faults = " ".join(on_a_phone(tmp_path / "bad.html").faults)
    assert all(word in faults for word in ("request:", "console:", "sideways", "Lost: not drawn"))
