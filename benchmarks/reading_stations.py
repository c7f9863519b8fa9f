"""Nine million synthetic hourly rows, from CSV to MDA8: the command against a pandas script."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import OZONEKIT, Targets, timed_process

HOURS = pd.date_range("2021-01-01", periods=8760, freq="h")
AQS_HEADER = (
    '"State Code","County Code","Site Num","Parameter Code","POC","Latitude","Longitude","Datum",'
    '"Parameter Name","Date Local","Time Local","Date GMT","Time GMT","Sample Measurement",'
    '"Units of Measure","MDL","Uncertainty","Qualifier","Method Type","Method Code","Method Name",'
    '"State Name","County Name","Date of Last Change"\n'
)
AQS_TAIL = (
    ',"Parts per million",0.005,"","","FEM","087","INSTRUMENTAL - ULTRA VIOLET ABSORPTION",'
    '"Synthetic","Synthetic","2022-01-01"\n'
)


def write_hours(path, layout, sites):
    """Whole ppb with a daily cycle, at sites six hours behind UTC; 2 % of hours are absent."""
    rng = np.random.default_rng(0)
    utc = HOURS + pd.Timedelta(hours=6)
    if layout == "aqs":
        stamps = HOURS.strftime('"%Y-%m-%d","%H:%M",') + utc.strftime('"%Y-%m-%d","%H:%M",')
        values = [f"{ppb / 1000:g}{AQS_TAIL}" for ppb in range(200)]
    else:
        stamps, values = utc.strftime("%Y-%m-%d %H:%M:%S,"), [f"{ppb}.0\n" for ppb in range(200)]
    stamps, values = np.array(stamps, object), np.array(values, object)
    cycle = 35 + 15 * np.sin((HOURS.hour.to_numpy() - 9) * np.pi / 12)
    with path.open("w") as file:
        file.write(AQS_HEADER if layout == "aqs" else "site,lat,lon,time,observed\n")
        for site in range(sites):
            place = f"{rng.uniform(30, 48):.6f},{rng.uniform(-97, -83):.6f}"
            if layout == "aqs":
                start = f'"{site // 100 + 1:02}","{site % 100:03}","0001","44201",1,{place},'
                start += '"NAD83","Ozone",'
            else:
                start = f"S{site:05},{place},"
            ppb = np.clip(cycle + rng.normal(0, 6, len(HOURS)), 0, 199).astype(int)
            kept = rng.random(len(HOURS)) > 0.02
            file.write(start + start.join(stamps[kept] + values[ppb[kept]]))
        os.fsync(file.fileno())  # or the disk would still be busy while the first command runs


def pandas_script(path, layout, output):
    """What a careful user writes: only the columns needed, and no loop over days."""
    if layout == "aqs":
        codes = ["State Code", "County Code", "Site Num"]
        wanted = [*codes, "Date Local", "Time Local", "Sample Measurement"]
        table = pd.read_csv(path, usecols=wanted, dtype=dict.fromkeys(codes, str))
        table["site"] = table[codes[0]] + "-" + table[codes[1]] + "-" + table[codes[2]]
        table["time"] = pd.to_datetime(table["Date Local"] + " " + table["Time Local"])
        table["observed"] = (table["Sample Measurement"] * 1000).round()
    else:
        table = pd.read_csv(path, parse_dates=["time"])
        table["time"] += pd.to_timedelta((table["lon"] / 15).round(), unit="h")
    hourly = table.set_index("time").groupby("site")["observed"].resample("h").mean()
    means = hourly.groupby("site").transform(lambda x: x.rolling(8, min_periods=6).mean().shift(-7))
    means = np.floor(means + 1e-6).reset_index()
    means = means[means["time"].dt.hour >= 7]
    days = means.groupby(["site", means["time"].dt.floor("D")])["observed"].agg(["max", "count"])
    days.loc[days["count"] >= 13, "max"].to_csv(output)


def in_turns(commands, repeats):
    """The median seconds and gigabytes of each command."""
    return np.median([list(map(timed_process, commands)) for _ in range(repeats)], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=1050)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--layouts", nargs="+", default=["plain", "aqs"], choices=["plain", "aqs"])
    parser.add_argument("--peer", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        return pandas_script(*arguments.peer)
    targets = Targets()
    for layout in arguments.layouts:
        with tempfile.TemporaryDirectory() as folder:
            hours, ours, theirs = (
                Path(folder, f"{name}.csv") for name in ("hours", "ours", "peer")
            )
            write_hours(hours, layout, arguments.sites)
            peer = [sys.executable, "-m", __spec__.name, "--peer", hours, layout, theirs]
            own = [OZONEKIT, "metrics", hours, "-o", ours, "--rule", "us"]
            own += ["--units", "ppb"] * (layout == "plain")
            (seconds, memory), (peer_seconds, peer_memory) = in_turns(
                [own, peer], arguments.repeats
            )
            print(
                f"{layout}, {hours.stat().st_size / 1e9:.2f} GB: ozonekit {seconds:.1f} s and "
                f"{memory:.2f} GB; pandas {peer_seconds:.1f} s and {peer_memory:.2f} GB"
            )
            # On the last day, the script has no windows that reach past the record's end.
            both = pd.read_csv(theirs).merge(pd.read_csv(ours), "left", ["site", "time"])
            both = both[both["time"] < "2021-12-31"]
        targets.check(f"{layout}: times faster", peer_seconds / seconds, at_least=3)
        targets.check(f"{layout}: peak GB", memory, at_most=2)
        targets.check(f"{layout}: days that differ", (both["max"] != both["observed"]).sum(), 0, 0)
    return targets.finish()


if __name__ == "__main__":
    main()
