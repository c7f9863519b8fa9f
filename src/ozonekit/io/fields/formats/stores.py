"""Raw access to a NetCDF file or Zarr store.

A `Header` is the full, slow view through xarray, taken once for each kind of file in a run. A
`Store` is the quick view that every file gets: it touches only the variables asked for.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import deflate
import h5py
import numpy as np
import xarray as xr

from ozonekit.atmosphere.units import DIFFERENCE, ozone_unit
from ozonekit.errors import OzonekitError
from ozonekit.io import netcdf
from ozonekit.io.fields.formats import hdf_eos, regional
from ozonekit.io.fields.formats.classic import declared_bytes
from ozonekit.io.fields.formats.deflated import read_deflated
from ozonekit.io.paths import refusing

PACKING = ("scale_factor", "add_offset", "_Unsigned")
_READ_ERRORS = (OSError, RuntimeError, EOFError, ValueError, LookupError, deflate.DeflateError)
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive in which none was found. Download it again, or unpack it",
    b"\x1f\x8b": "compressed with gzip. Unpack it",
    b"GRIB": "GRIB. Convert it to NetCDF, as with `cdo -f nc4 copy`",
    b"\x0e\x03\x13\x01": "HDF4. Convert it to NetCDF, as with `h4tonccf`",
    b"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull`",
}
_SCALES = h5py.vlen_dtype(h5py.ref_dtype)
_DECODERS = ("mask_and_scale", "decode_times", "decode_timedelta", "decode_coords")
_PLUGIN_FILTERS = ("zstd", "bzip2", "blosc", "szip")  # in netCDF4's wheels, but not in h5py's


@dataclass(frozen=True)
class Header:
    """One group of a file, undecoded, with the variables and attributes of the groups above."""

    path: Path
    dataset: xr.Dataset
    locations: Mapping[str, str]

    @property
    def variables(self) -> Mapping[Any, xr.Variable]:
        return self.dataset.variables

    def values(self, name: object) -> np.ndarray:
        """The values of a small variable, such as an axis, unpacked."""
        with _reading(self.path):
            return unpacked(self.variables[name].values, self.variables[name].attrs)

    def needs_plugins(self) -> bool:
        encodings = (variable.encoding for variable in self.variables.values())
        return any(encoding.get(name) for encoding in encodings for name in _PLUGIN_FILTERS)


def _reading(path: Path) -> AbstractContextManager[None]:
    problem = f"{path} cannot be read: it is cut short, damaged, or neither NetCDF nor Zarr"
    return refusing(_READ_ERRORS, problem)


def _is_classic(path: Path) -> bool:
    """Whether the file is classic NetCDF, which is then also checked to be whole."""
    with path.open("rb") as stream:
        start = stream.read(32)
    for mark, remedy in _OTHER_FORMATS.items():
        if start.startswith(mark):
            raise OzonekitError(f"{path} is not NetCDF, but {remedy}.")
    if not start.startswith(b"CDF"):
        return False
    size, declared = path.stat().st_size, declared_bytes(path)
    if size < declared:
        raise EOFError(f"it has {size:,} of its {declared:,} bytes")
    return True


def check_zarr_chunks(path: Path, location: str) -> None:
    """Refuse a cut chunk. Blosc trusts the length in its header, and reads past a short one."""
    folder = path / location
    metadata = [folder / name for name in (".zarray", "zarr.json") if (folder / name).exists()]
    with _reading(path):
        codecs = "".join(file.read_text() for file in metadata)
        if '"blosc"' not in codecs or "sharding_indexed" in codecs:
            return
        for chunk in filter(Path.is_file, folder.rglob("[0-9]*")):
            with chunk.open("rb") as stream:
                declared = max(int.from_bytes(stream.read(16)[12:], "little"), 16)
            if chunk.stat().st_size < declared:
                raise EOFError(f"its chunk {chunk.relative_to(path)} is too short")


@contextmanager
def _open_groups(path: Path) -> Iterator[dict[str, xr.Dataset]]:
    # `open_groups` does not pass on `decode_cf=False`, so each decoder is turned off by name.
    options: dict[str, Any] = dict.fromkeys((*_DECODERS, "create_default_indexes"), False)
    if path.is_dir():
        yield xr.open_groups(path, engine="zarr", consolidated=False, **options)
        return
    _is_classic(path)
    with netcdf.open_groups(path, **options) as groups:
        yield {"/": hdf_eos.as_cf(groups, path)} if path.suffix == hdf_eos.SUFFIX else groups


@contextmanager
def open_headers(path: Path) -> Iterator[list[Header]]:
    """A header for each group of `path`, the root first."""
    with ExitStack() as stack:
        with _reading(path):
            groups = stack.enter_context(_open_groups(path))
        yield [_header(path, name, groups) for name in groups]


def _header(path: Path, name: str, groups: Mapping[str, xr.Dataset]) -> Header:
    dataset = groups[name].copy()
    locations = {str(key): f"{name}/{key}".lstrip("/") for key in dataset.variables}
    for parent in Path(name).parents:
        above = groups.get(parent.as_posix(), xr.Dataset())
        dataset.attrs = above.attrs | dataset.attrs
        for key, variable in above.variables.items():
            fits = all(dataset.sizes.get(dim, n) == n for dim, n in variable.sizes.items())
            if key not in dataset.variables and variable.ndim <= 2 and fits:
                dataset.coords[key] = variable
                locations[str(key)] = (parent / str(key)).as_posix().lstrip("/")
    with _reading(path):
        dataset = regional.as_cf(dataset, path)
    return Header(
        path, dataset, {key: at for key, at in locations.items() if key in dataset.variables}
    )


def with_declared_sign(raw: np.ndarray, attrs: Mapping[Any, Any]) -> np.ndarray:
    """Integers with the sign that `_Unsigned` gives them."""
    kind = {"true": "u", "false": "i"}.get(str(attrs.get("_Unsigned")).lower())
    if kind is None or raw.dtype.kind not in "iu":
        return raw
    return raw.view(raw.dtype.str.replace(raw.dtype.kind, kind))


def unpacked(raw: np.ndarray, attrs: Mapping[Any, Any]) -> np.ndarray:
    values = with_declared_sign(raw, attrs)
    if "scale_factor" in attrs or "add_offset" in attrs:
        scale, offset = attrs.get("scale_factor", 1), attrs.get("add_offset", 0)
        return values.astype(float) * float(scale) + float(offset)
    return values


class Store(Protocol):
    """Variables by their location in the file. The location '' holds the global attributes."""

    def shape(self, location: str) -> tuple[int, ...] | None: ...
    def dims(self, location: str) -> tuple[Any, ...]: ...
    def attrs(self, location: str, names: tuple[str, ...]) -> dict[str, Any]: ...
    def read(self, location: str, key: Any = ...) -> np.ndarray: ...


class _Hdf5Store:
    """NetCDF-4 through h5py: netCDF4 would first parse every variable, of hundreds.

    h5py's low-level calls halve the cost of a file, which counts when there are thousands.
    """

    def __init__(self, path: Path) -> None:
        access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
        access.set_cache(0, 1, 0, 0.75)  # each chunk is read once, so a cache only copies
        self.file = h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY, access)
        self.opened: dict[str, Any] = {}
        self.shapes: dict[str, tuple[int, ...] | None] = {}

    def close(self) -> None:
        self.opened.clear()
        self.file.close()

    def _node(self, location: str) -> Any:
        if location not in self.opened:
            with suppress(KeyError):
                self.opened[location] = h5py.h5o.open(self.file, location.encode() or b"/")
        return self.opened.get(location)

    def shape(self, location: str) -> tuple[int, ...] | None:
        if location not in self.shapes:
            self.shapes[location] = getattr(self._node(location), "shape", None)
        return self.shapes[location]

    def dims(self, location: str) -> tuple[Any, ...]:
        node, scales = self._node(location), np.empty(len(self.shape(location) or ()), _SCALES)
        if not h5py.h5a.exists(node, b"DIMENSION_LIST"):
            return ()
        h5py.h5a.open(node, b"DIMENSION_LIST").read(scales)
        # HDF5 searches the whole file for a name, so the nodes at hand are tried first.
        known = {node: place for place, node in self.opened.items()}
        return tuple(
            known.get(h5py.h5r.dereference(scale[0], self.file))
            or h5py.h5r.get_name(scale[0], self.file)
            for scale in scales
            if len(scale)
        )

    def attrs(self, location: str, names: tuple[str, ...]) -> dict[str, Any]:
        node, found = self._node(location), {}
        for name in names:
            if h5py.h5a.exists(node, name.encode()):
                attribute = h5py.h5a.open(node, name.encode())
                if (shape := attribute.shape) is not None:  # NetCDF stores an empty text as None
                    value = np.empty(shape, attribute.dtype)
                    attribute.read(value)
                    found[name] = _plain(value)
        return found

    def read(self, location: str, key: Any = ...) -> np.ndarray:
        node = self._node(location)
        if key is not ...:
            values = read_deflated(node, key)
            return np.asarray(h5py.Dataset(node, readonly=True)[key]) if values is None else values
        values = np.empty(self.shape(location) or (), node.dtype)
        node.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
        return values


def _plain(values: np.ndarray) -> Any:
    value = values.ravel()[0] if values.size == 1 else values
    return value.decode(errors="replace") if isinstance(value, bytes) else value


class _NetcdfStore:
    def __init__(self, file: netcdf.File) -> None:
        self.file = file
        file.set_auto_maskandscale(False)

    def shape(self, location: str) -> tuple[int, ...] | None:
        try:
            return self.file[location].shape
        except (IndexError, KeyError):
            return None

    def dims(self, location: str) -> tuple[Any, ...]:
        return self.file[location].dimensions

    def attrs(self, location: str, names: tuple[str, ...]) -> dict[str, Any]:
        node = self.file[location] if location else self.file
        return {name: node.getncattr(name) for name in node.ncattrs() if name in names}

    def read(self, location: str, key: Any = ...) -> np.ndarray:
        return np.asarray(self.file[location][key])


class _XarrayStore:
    def __init__(self, groups: Mapping[str, xr.Dataset]) -> None:
        self.nodes: dict[str, Any] = {"": groups["/"]} | {
            f"{group}/{name}".lstrip("/"): variable
            for group, dataset in groups.items()
            for name, variable in dataset.variables.items()
        }

    def shape(self, location: str) -> tuple[int, ...] | None:
        return getattr(self.nodes.get(location), "shape", None)

    def dims(self, location: str) -> tuple[Any, ...]:
        return self.nodes[location].dims

    def attrs(self, location: str, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name, value in self.nodes[location].attrs.items() if name in names}

    def read(self, location: str, key: Any = ...) -> np.ndarray:
        return np.array(self.nodes[location][key].values)


class _ZarrStore(_XarrayStore):
    """An absent chunk of integers is zeros, which may unpack to a value that looks real."""

    def __init__(self, groups: Mapping[str, xr.Dataset], path: Path) -> None:
        super().__init__(groups)
        self.path = path

    def read(self, location: str, key: Any = ...) -> np.ndarray:
        import zarr

        node = self.nodes[location]
        unit = None if node.attrs.get(DIFFERENCE) else ozone_unit(node.attrs.get("units"))
        # Writers leave out a chunk of zeros too, so it stays so where zero is a likely value.
        is_never_zero = node.attrs.get("add_offset") or (unit and unit.kind == "mixing ratio")
        is_never_zero = is_never_zero or node.attrs.get("units") == "DU"
        if node.dtype.kind not in "iu" or key is ... or not is_never_zero:
            return super().read(location, key)
        array = zarr.open_array(self.path / location, mode="r")
        fill = node.attrs.get("_FillValue", netcdf.DEFAULT_FILLS[node.dtype.str[1:]])
        metadata: Any = array.metadata.to_dict() | {"fill_value": int(fill)}
        return np.array(zarr.Array(zarr.AsyncArray(metadata, array.store_path))[key])


@contextmanager
def store_of(header: Header) -> Iterator[Store]:
    """The variables of a header that is still open, by their plain names."""
    with _reading(header.path):
        yield _XarrayStore({"/": header.dataset})


@contextmanager
def open_store(path: Path, needs_plugins: bool = False) -> Iterator[Store]:
    """The quickest reader for `path`. Any failure to read it becomes one refusal."""
    with _reading(path):
        if path.is_dir() or path.suffix == hdf_eos.SUFFIX:
            with _open_groups(path) as groups:
                yield _ZarrStore(groups, path) if path.is_dir() else _XarrayStore(groups)
        elif _is_classic(path) or needs_plugins:
            with netcdf.open_raw(path) as file:
                yield _NetcdfStore(file)
        else:
            with closing(_Hdf5Store(path)) as store:
                yield store
