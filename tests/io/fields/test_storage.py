"""Chunks, compression, valid ranges, and what travels to other processes."""

import gzip
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import ozonekit as ok
from ozonekit.io.fields import catalogue, series, source_files
from ozonekit.io.fields.axes.times import MAX_STEPS
from ozonekit.io.fields.formats import deflated
from ozonekit.io.surfaces import open_members


@given(
    chunks=st.tuples(*[st.integers(1, 4)] * 3),
    starts=st.tuples(*[st.integers(0, 5)] * 3),
    dtype=st.sampled_from(["<f4", ">f4", "f8", "i2", "i1"]),
    shuffle=st.booleans(),
    at_once=st.sampled_from([3000, 100_000, 10**7]),
)
def test_deflated_chunks_equal_the_librarys_reading(chunks, starts, dtype, shuffle, at_once):
    values = np.random.default_rng(0).uniform(0, 100, (41, 42, 43)).astype(dtype)
    key = tuple(slice(start, start + 37) for start in starts)
    with h5py.File.in_memory() as file, patch.object(deflated, "_BYTES_AT_ONCE", at_once):
        sizes = tuple(size + 2 for size in chunks)
        stored = file.create_dataset("a", data=values, chunks=sizes, compression=1, shuffle=shuffle)
        np.testing.assert_array_equal(deflated.read_deflated(stored.id, key), values[key])


def test_chunks_never_written_are_missing_and_damaged_ones_are_refused(make, save):
    truth = make.plain()
    encoding = {"o3": {"zlib": True, "chunksizes": (1, 3, 4, 5)}}
    path = save(truth, encoding=encoding, unlimited_dims=["time"])
    with netCDF4.Dataset(path, "a") as file:
        file["time"][6:8], file["o3"][7] = [6, 7], truth[0].values
    field = ok.open_field(path)
    np.testing.assert_array_equal(field, np.r_[truth, truth[:1] * np.nan, truth[:1]])
    path = save(truth, "damaged.nc", encoding=encoding)
    with h5py.File(path) as file:
        offset = file["o3"].id.get_chunk_info(2).byte_offset
    with path.open("r+b") as stream:
        stream.seek(offset + 40)
        stream.write(b"damage")
    with pytest.raises(ok.OzonekitError, match=r"damaged\.nc cannot be read"):
        ok.open_field(path)


@pytest.mark.parametrize("stored_steps", [1, 2, 4])
def test_slabs_and_chunks_of_any_size_give_the_same_values(make, save, monkeypatch, stored_steps):
    monkeypatch.setattr(series, "_SLAB_BYTES", 1000)
    monkeypatch.setattr(series, "CHUNK_BYTES", 2400)
    truth = make.plain(xr.date_range("2001", periods=17))
    encoding = {"o3": {"zlib": True, "chunksizes": (stored_steps, 2, 4, 5)}}
    files = [save(truth[n : n + 9], f"a{n}.nc", encoding=encoding) for n in (0, 8)]
    xr.testing.assert_equal(ok.open_field(files), truth)


@pytest.mark.parametrize(
    ("of_ozone", "of_air", "lengths"),
    [
        (1, 1, (2,) * 20),
        (7, 1, (7, 7, 5, 7, 7, 7)),
        (1, 7, (7, 7, 5, 7, 7, 7)),
        (19, 1, (9, 10, 9, 10, 2)),
    ],
)
def test_chunks_end_where_stored_ones_do(make, save, monkeypatch, of_ozone, of_air, lengths):
    truth = make.plain(xr.date_range("2001", periods=40))
    monkeypatch.setattr(series, "CHUNK_BYTES", 2 * truth[0].nbytes)
    both = xr.Dataset({"o3": truth, "air_mass": (truth * 1e9).assign_attrs(units="kg")})
    encoding = {
        name: {"zlib": True, "chunksizes": (steps, 2, 4, 5)}
        for name, steps in (("o3", of_ozone), ("air_mass", of_air))
    }
    parts = both.isel(time=slice(19)), both.isel(time=slice(19, None))
    field = ok.open_field([save(p, f"a{n}.nc", encoding=encoding) for n, p in enumerate(parts)])
    assert field.chunks[0] == field["air_mass"].chunks[0] == lengths
    np.testing.assert_array_equal(field, truth)
    np.testing.assert_array_equal(field["air_mass"], both["air_mass"])


def test_a_lazy_difference_can_travel_to_other_processes(make, tmp_path):
    run, base = make.geos_chem(tmp_path / "run", scale=2), make.geos_chem(tmp_path / "base")
    sent = pickle.dumps(ok.open_field(run.folder, baseline=base.folder))
    field = pickle.loads(sent)  # noqa: S301
    np.testing.assert_array_equal(field, run.ozone - base.ozone)
    np.testing.assert_array_equal(field["air_mass"][0], run.mass)


@pytest.mark.parametrize(
    ("limits", "packed"),
    [
        ({"valid_range": [0, 1e-5]}, False),
        ({"valid_min": 0.0}, False),
        ({"valid_range": np.int16([0, 30000])}, True),
        ({"valid_range": np.float32([0, 1e-5])}, True),
    ],
)
def test_values_outside_the_valid_range_are_missing(make, save, limits, packed):
    truth = make.plain().where(lambda field: field.lat < 70)
    packing = {"dtype": "i2", "scale_factor": 2e-10, "_FillValue": -32767} if packed else {}
    field = ok.open_field(save(truth.fillna(-1e-6).assign_attrs(limits), encoding={"o3": packing}))
    np.testing.assert_allclose(field, truth, atol=1.1e-10)
    assert "masked values outside the valid range" in field.history


def test_a_valid_range_left_from_other_units_masks_nothing(make, save):
    truth = (make.plain() * 1e9).assign_attrs(units="ppb", valid_range=[0, 1e-5])
    field = ok.open_field(save(truth))
    np.testing.assert_array_equal(field, truth)
    assert "ignored the valid range" in field.history


@pytest.mark.parametrize(("kind", "factor"), [("mole", 1), ("mass", 48 / 28.9644)])
def test_cfs_own_unit_of_one(make, save, kind, factor):
    truth = make.plain()
    stored = (truth * factor).assign_attrs(
        units="1", standard_name=f"{kind}_fraction_of_ozone_in_air"
    )
    xr.testing.assert_allclose(ok.column(ok.open_field(save(stored))), ok.column(truth))


def test_cdos_absolute_times(make, save):
    time = xr.Variable("time", [20010131.5, 20010201.5], {"units": "day as %Y%m%d.%f"})
    times = ok.open_field(save(make.plain(time)))["time"]
    np.testing.assert_array_equal(times, xr.date_range("2001-01-31 12:00", periods=2))


def test_hours_in_single_precision_stay_whole(make, save):
    time = xr.Variable("time", np.float32(60000 + np.arange(48) / 24), {"units": "days since 1850"})
    times = ok.open_field(save(make.plain(time)))["time"]
    np.testing.assert_array_equal(times, xr.date_range("2014-04-11", periods=48, freq="h"))


def test_a_gzipped_file_is_named_and_never_expanded(make, save):
    path = save(make.plain())
    path.write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(ok.OzonekitError, match=r"gzip\. Unpack it"):
        ok.open_field(path)


def test_a_zip_of_netcdf_files_is_read_and_is_the_source(make, save, tmp_path, cli):
    truth = make.plain()
    (tmp_path / "run").mkdir()
    (tmp_path / "zips").mkdir()
    save(truth[:3], "run/o3_20010101.nc"), save(truth[3:], "run/o3_20010104.nc")
    archive = Path(shutil.make_archive(tmp_path / "zips/download", "zip", tmp_path / "run"))
    for named in (archive, archive.parent):
        field = ok.open_field(named)
        xr.testing.assert_equal(field, truth)
        assert source_files(field) == [archive]
        assert [one.sizes["time"] for one in open_members(named).values()] == [6]
    assert "6 time x 3 lev" in cli("inspect", archive).out
    content = archive.read_bytes()
    archive.write_bytes(content[:200] + bytes(50) + content[250:])
    with pytest.raises(ok.OzonekitError, match=r"download\.zip cannot be unpacked"):
        ok.open_field(archive)


def integers(path, dtype, records, form="NETCDF4", **attrs):
    """Three times of ozone in ppb, of which only `records` are written."""
    with netCDF4.Dataset(path, "w", format=form) as file:
        file.createDimension("time", None), file.createDimension("x", 4)
        file.createVariable("time", "f8", "time").units = "days since 2000-01-01"
        file["time"][:] = [0, 1, 2]
        ozone = file.createVariable("o3", dtype, ("time", "x"))
        ozone.setncatts({"units": "ppb", **attrs})
        ozone.set_auto_maskandscale(False)
        for step, values in records.items():
            ozone[step] = np.array(values).astype(dtype)
    return path


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("steps", [(0, 2), (0, 1)])
@pytest.mark.parametrize(
    ("dtype", "attrs"),
    [
        ("i2", {}),
        ("i2", {"missing_value": np.int16(-1), "scale_factor": 0.5}),
        ("i2", {"_Unsigned": "true"}),
        ("i1", {}),
        ("f4", {}),
    ],
)
def test_unwritten_records_are_missing(tmp_path, form, steps, dtype, attrs):
    path = integers(tmp_path / "a.nc", dtype, dict.fromkeys(steps, (2, 4, 6, 8)), form, **attrs)
    expected = np.full((3, 4), np.nan)
    expected[list(steps)] = np.array([2, 4, 6, 8]) * attrs.get("scale_factor", 1)
    np.testing.assert_array_equal(ok.open_field(path), expected)


def test_unsigned_bytes_with_a_valid_range_are_as_netcdf4_reads_them(tmp_path):
    attrs = {"_Unsigned": "true", "valid_range": np.uint8([1, 250]).view("i1"), "scale_factor": 0.5}
    path = integers(tmp_path / "a.nc", "i1", dict.fromkeys(range(3), (0, 40, 200, 255)), **attrs)
    with netCDF4.Dataset(path) as file:
        expected = file["o3"][:].filled(np.nan)
    np.testing.assert_array_equal(expected[0], [np.nan, 20, 100, np.nan])
    np.testing.assert_array_equal(ok.open_field(path), expected)


def test_an_undeclared_fill_among_integers_is_missing(tmp_path):
    path = integers(tmp_path / "a.nc", "i2", dict.fromkeys(range(3), (30, -999, 40, 50)))
    np.testing.assert_array_equal(ok.open_field(path)[0], [30, np.nan, 40, 50])


@pytest.mark.parametrize("version", [2, 3])
def test_a_packed_zarr_chunk_that_is_absent_is_missing(make, tmp_path, version):
    truth, store = make.plain(), tmp_path / "run.zarr"
    packing = {"dtype": "i2", "scale_factor": 1e-10, "add_offset": 1e-6, "_FillValue": -32767}
    encoding = {"o3": packing | {"chunks": (1, 3, 4, 5)}}
    truth.to_zarr(store, zarr_format=version, consolidated=False, encoding=encoding)
    (store / {2: "o3/2.0.0.0", 3: "o3/c/2/0/0/0"}[version]).unlink()
    expected = truth.where(truth.time != truth.time[2])
    np.testing.assert_allclose(ok.open_field(store), expected, atol=1e-10)


def test_many_threads_open_and_read_at_once(make, save):
    truth = make.plain().assign_coords(run="control")
    files = [save(truth), save(truth, "classic.nc", format="NETCDF3_64BIT")]
    with xr.open_dataset(files[0]), ThreadPoolExecutor(4) as pool:
        for values in pool.map(lambda file: ok.open_field(file).values, files * 20):
            np.testing.assert_array_equal(values, truth)


@pytest.mark.parametrize("version", [2, 3])
def test_a_cut_zarr_chunk_is_refused(make, tmp_path, version):
    make.plain().to_zarr(tmp_path / "run.zarr", zarr_format=version, consolidated=False)
    chunk = next(path for path in (tmp_path / "run.zarr/o3").rglob("0*") if path.is_file())
    chunk.write_bytes(chunk.read_bytes()[:-200])
    with pytest.raises(ok.OzonekitError, match=r"run\.zarr cannot be read"):
        ok.open_field(tmp_path / "run.zarr")


def test_too_many_times_or_files_are_refused_without_reading(tmp_path, monkeypatch):
    with netCDF4.Dataset(tmp_path / "long.nc", "w") as file:
        file.createDimension("time", 10**10)
        file.createVariable("time", "f8", "time", zlib=True).units = "days since 2000-01-01"
        file.createVariable("o3", "f4", "time", zlib=True)
    with pytest.raises(ok.OzonekitError, match=f"{MAX_STEPS:,}"):
        ok.open_field(tmp_path)
    (tmp_path / "empty.nc").touch()
    monkeypatch.setattr(catalogue, "MAX_FILES", 1)
    with pytest.raises(ok.OzonekitError, match="2 files were named, and the limit is 1"):
        ok.open_field(tmp_path)


def test_areas_that_are_saved_for_fewer_times_than_ozone_are_used(make, save, monkeypatch):
    monkeypatch.setattr(series, "CHUNK_BYTES", 1)
    truth = make.plain()
    areas = xr.full_like(truth[:2, 0], 7.0).drop_vars("lev").rename("area").assign_attrs(units="m2")
    field = ok.open_field([save(truth), save(areas, "areas.nc")])
    np.testing.assert_array_equal(field["area"], areas[0])
