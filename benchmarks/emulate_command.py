"""The whole `ozonekit emulate` command, beside one plain read of its variables with netCDF4.

python -m benchmarks.emulate_command [LAYOUT ...] [--years 10] [--folder FOLDER] [--also ...]

A layout is a word such as `month-compressed-apart`: the period of a file (day, month or year),
`compressed` or `plain`, and whether ozone and meteorology are `apart` or `together`. The synthetic
runs have 72 levels at 4 by 5 degrees. Ten years take 10 to 21 GB, and FOLDER keeps them.

The plain read takes only what the command needs: both runs' ozone, and one run's air mass and box
heights. Each file holds one species, whereas real ones hold hundreds, which slow netCDF4 down.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from itertools import islice, pairwise
from pathlib import Path

import deflate
import h5py
import netCDF4
import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import OZONEKIT, Targets, timed
from ozonekit.synthetic.stratosphere import write_runs
from ozonekit.synthetic.stratosphere.emissions import FIRST_DAY, Emissions
from ozonekit.synthetic.stratosphere.grid import Boxes
from ozonekit.synthetic.stratosphere.simulation import simulate

OZONE, AIR = "SpeciesConcVV_O3", ("Met_AD", "Met_BXHEIGHT")
GRID = {"levels": 72, "latitudes": 46, "longitudes": 72}
PERIODS = {"day": "D", "month": "MS", "year": "YS"}
WEATHERS = 7  # days of meteorology, which repeat so that they are compressed only once


def empty_copy(source, path, names, compressed):
    """A file with the axes of `source` and no times, in chunks of one time."""
    with netCDF4.Dataset(source) as old, netCDF4.Dataset(path, "w") as new:
        new.setncatts(old.__dict__)
        for name, dim in old.dimensions.items():
            new.createDimension(name, None if name == "time" else dim.size)
        for name, axis in old.variables.items():
            if name == "time" or "time" not in axis.dimensions:
                new.createVariable(name, axis.dtype, axis.dimensions).setncatts(axis.__dict__)
            if "time" not in axis.dimensions:
                new[name][:] = axis[:]
        for name, (dims, attrs) in names.items():
            chunks = [new.dimensions[dim].size or 1 for dim in dims]
            options = {"zlib": compressed, "complevel": 1, "chunksizes": chunks}
            new.createVariable(name, "f4", dims, **options).setncatts(attrs)


def templates(scratch, compressed, together):
    """An empty file for each collection, with the names of its variables."""
    example, _ = write_runs(scratch, years=1, months_per_file=1, **GRID)
    held = {}
    for collection in ("SpeciesConc", "StateMet"):
        source = min(example.glob(f"*.{collection}.*"))
        with netCDF4.Dataset(source) as file:
            wanted = [file[name] for name in (OZONE, *AIR, "Met_PSC2WET") if name in file.variables]
            names = {one.name: (one.dimensions, one.__dict__) for one in wanted}
        held.setdefault("SpeciesConc" if together else collection, {}).update(names)
    for collection, names in held.items():
        empty_copy(source, scratch / collection, names, compressed)
    return {scratch / collection: list(names) for collection, names in held.items()}


def stored(values, compressed):
    """One time's bytes, as HDF5's shuffle and deflate filters leave them."""
    raw = np.ascontiguousarray(values, "f4").view("u1").reshape(-1, 4)
    return deflate.zlib_compress(raw.T.tobytes(), 1) if compressed else raw.tobytes()


def fill(template, path, start, chunks):
    shutil.copyfile(template, path)
    with h5py.File(path, "r+") as file:
        for name, days in chunks.items():
            file[name].resize(len(days), axis=0)
            for day, chunk in enumerate(days):
                file[name].id.write_direct_chunk((day, *[0] * (file[name].ndim - 1)), chunk)
        file["time"].resize(len(days), axis=0)
        file["time"][:] = 1440 * np.arange(len(days))
        file["time"].attrs["units"] = np.bytes_(f"minutes since {start}")


def write(folder, layout, years):
    """Both runs have one weather, as in GEOS-Chem, so their StateMet files are links."""
    period, packing, joining = layout.split("-")
    compressed = {"compressed": True, "plain": False}[packing]
    together = {"together": True, "apart": False}[joining]
    boxes, rng = Boxes.of(*GRID.values()), np.random.default_rng(0)
    weather = {
        name: [stored(v * rng.normal(1, 1e-3, v.shape), compressed) for _ in range(WEATHERS)]
        for name, v in boxes.meteorology().items()
    }
    end = FIRST_DAY + pd.DateOffset(years=years)
    runs = simulate(boxes.rings, Emissions.of(20.4, 45.0, 8.0, None), (end - FIRST_DAY).days, 0)
    starts = pd.date_range(FIRST_DAY, end, freq=PERIODS[period])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        made, empty = Path(scratch) / "made", templates(Path(scratch), compressed, together)
        for run in ("baseline", "perturbed"):
            (made / run).mkdir(parents=True)
        for start, stop in pairwise(starts):
            days = np.arange((start - FIRST_DAY).days, (stop - FIRST_DAY).days)
            ozone = np.stack(list(islice(runs, len(days))), axis=1)
            chunks = {name: [pool[d % WEATHERS] for d in days] for name, pool in weather.items()}
            for run, rings in zip(("baseline", "perturbed"), ozone, strict=True):
                chunks[OZONE] = [stored(v, compressed) for v in boxes.mole_fractions(rings, days)]
                for template, names in empty.items():
                    name = f"GEOSChem.{template.name}.{start:%Y%m%d}_0000z.nc4"
                    if OZONE in names or run == "baseline":
                        fill(template, made / run / name, start, {n: chunks[n] for n in names})
                    else:
                        (made / run / name).hardlink_to(made / "baseline" / name)
        made.rename(folder)


def read_once(wanted):
    """`wanted` has the names to read from each folder. A file is opened only if it holds one."""
    for folder, names in wanted.items():
        for path in sorted(folder.glob("*.nc4" if set(names) & set(AIR) else "*SpeciesConc*")):
            with netCDF4.Dataset(path) as file:
                for name in set(names) & set(file.variables):
                    file[name][:]


def timed_tree(command):
    """The seconds and CPU seconds of a command, and the peak gigabytes of all its processes."""
    start, before, peak = time.perf_counter(), psutil.Process().cpu_times(), 0
    process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            tree = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_info().rss for one in tree))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    cpu = sum(psutil.Process().cpu_times()[2:4]) - sum(before[2:4])
    return time.perf_counter() - start, cpu, peak / 1e9


def measure(runs, output, case, targets):
    run, baseline = runs / "perturbed", runs / "baseline"
    arguments, wanted = {
        "zonal": (["--baseline", baseline], {baseline: [OZONE], run: [OZONE, *AIR]}),
        "native": (
            ["--baseline", baseline, "--grid", "native"],
            {baseline: [OZONE], run: [OZONE, AIR[0]]},
        ),
        "single": ([], {run: [OZONE, AIR[0]]}),
    }[case]
    for path in runs.rglob("*.nc4"):  # so that neither side is the one to wait for the disk
        with path.open("rb", buffering=0) as file:
            while file.read(2**20):
                pass
    before = time.process_time()
    reading, _ = timed(lambda: read_once(wanted))
    reading_cpu = time.process_time() - before
    seconds, cpu, gigabytes = timed_tree([OZONEKIT, "emulate", run, *arguments, "-o", output])
    print(
        f"{runs.name}, {case}: netCDF4 {reading:.1f} s ({reading_cpu:.1f} s of CPU), "
        f"the command {seconds:.1f} s ({cpu:.1f} s of CPU)"
    )
    # On its own grid a field is read three times, so only its memory has a target.
    if case == "zonal":
        targets.check("time over that of reading", seconds / reading, at_most=2)
    targets.check("peak GB", gigabytes, at_most=1.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", default=["month-compressed-apart"])
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--also", nargs="+", choices=["native", "single"], default=[])
    options, targets = parser.parse_args(), Targets()
    for layout in options.layouts:
        with tempfile.TemporaryDirectory() as scratch:
            runs = (options.folder or Path(scratch)) / f"{layout}-{options.years}"
            if not runs.exists():
                write(runs, layout, options.years)
            for case in ("zonal", *options.also):
                measure(runs, Path(scratch) / case, case, targets)
    targets.finish()


if __name__ == "__main__":
    main()
