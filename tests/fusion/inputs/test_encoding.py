import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ozonekit as ok
from ozonekit.fusion.inputs.encoding import prepare
from tests.fusion.tables import MEMBERS, station_table

TABLE = station_table(sites=12, steps=6)


@given(
    st.lists(
        st.tuples(st.integers(0, 71), st.sampled_from(["lat", "time", "observed", "a", "b"])),
        max_size=40,
    )
)
def test_every_row_is_fitted_or_counted(holes):
    table = TABLE.copy()
    for row, column in holes:
        table.loc[row, column] = None
    training = prepare(table, MEMBERS)
    usable = table.dropna(subset=["lat", "time", "observed"]).dropna(subset=MEMBERS, how="all")
    assert np.array_equal(training.observed, usable["observed"])
    assert sum(training.dropped.values()) == len(table) - len(usable)
    assert np.isfinite(training.rows.members).all()


def test_runs_of_one_model_get_one_vote():
    rng = np.random.default_rng(0)
    runs = {f"Big_r{run}i1p1f1": TABLE["a"] + rng.normal(0, 3, 72) for run in range(1, 6)}
    table = TABLE.assign(**runs)
    fused = ok.fuse(table, [*runs, "b"], method="mean")
    assert fused._core.inputs.source_names == ("Big", "b")
    expected = (table[list(runs)].mean(axis=1) + table["b"]) / 2
    np.testing.assert_allclose(fused.predict(table)["mean"], expected)
    named = prepare(table, MEMBERS, sources={"a": "one", "b": "one"})
    assert named.inputs.source_names == ("one",)


def test_a_member_with_no_values_is_left_out_with_a_warning():
    with pytest.warns(ok.OzonekitWarning, match="'empty' has no values"):
        fused = ok.fuse(TABLE.assign(empty=np.nan), [*MEMBERS, "empty"], method="linear")
    assert fused.predict(TABLE).equals(ok.fuse(TABLE, MEMBERS, method="linear").predict(TABLE))


def test_a_gap_in_one_member_does_not_shift_the_mean():
    table = TABLE.assign(b=TABLE["a"] + 10 + np.tile([1, -1], 36))
    fused = ok.fuse(table, MEMBERS, method="mean", sources={"a": "a", "b": "b"})
    np.testing.assert_allclose(fused.predict(table.assign(b=np.nan))["mean"], table["a"] + 5)


def test_a_collocated_table_names_its_own_inputs():
    table = TABLE.copy()
    table.attrs = {"members": ["a"], "predictors": ["height"]}
    inputs = prepare(table).inputs
    assert (inputs.members, inputs.predictors) == (("a",), ("height",))


EARLY = TABLE["time"] < "2001-04"


@pytest.mark.parametrize(
    ("table", "members", "message"),
    [
        (
            TABLE.assign(observed=TABLE["observed"].where(EARLY), a=TABLE["a"].mask(EARLY)),
            "a",
            "36 have no observation, 36 have no member value.*share places and times",
        ),
        (station_table(sites=1, steps=50), "a", r"at 1 site\. .*at least 3"),
        (TABLE.iloc[:0], "a", "it is empty"),
        (TABLE.assign(a=TABLE["a"] * 1e-9), MEMBERS, "'a' .* units differ"),
        (TABLE.assign(observed=TABLE["observed"] / 1000), "a", "units differ"),
        (TABLE.assign(a=TABLE["a"] + 273.15), MEMBERS, "'a' .* units differ"),
        (TABLE, "heigth", "Did you mean height"),
        (TABLE, None, "Say which columns are inputs"),
        (TABLE, "observed", "what is predicted"),
        (TABLE, "site", "must hold numbers"),
        (TABLE.assign(lat=TABLE["lat"] + 90), "a", "not swapped"),
        (TABLE.assign(time="03/04/2001"), "a", "year first"),
        (pd.concat([TABLE, TABLE["a"]], axis=1), "a", "two columns named 'a'"),
        ("table.csv", "a", "Expected a pandas DataFrame"),
    ],
)
def test_a_table_that_cannot_be_fitted_gets_one_clear_error(table, members, message):
    with pytest.raises(ok.OzonekitError, match=message):
        ok.fuse(table, members)


def test_huge_values_of_a_huge_quantity_are_not_taken_for_fills():
    molecules = TABLE.assign(observed=TABLE["observed"] * 2.69e17, a=TABLE["a"] * 2.69e17)
    molecules.loc[:2, "observed"] = [np.float32(1e20), 9.97e36, -9.999e20]
    molecules.loc[3, "height"] = 3.3e19
    training = prepare(molecules, "a", "height")
    assert training.dropped == {"no observation": 3}
    assert training.observed.max() > 1e19
    assert training.rows.predictors.max() < 2


def test_a_blank_time_is_a_missing_one():
    table = TABLE.assign(time=["", *TABLE["time"].astype(str)[1:]])
    assert prepare(table, MEMBERS).dropped == {"no place or time": 1}
