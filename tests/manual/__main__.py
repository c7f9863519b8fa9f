"""Run pages of the manual, show what they print, and refresh their pictures."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from PIL import Image

from tests.manual.example_files import ExampleFiles
from tests.manual.pages import ROOT, pictures, run_page

WIDEST = 1400  # pixels: twice the site's column

parser = argparse.ArgumentParser("python -m tests.manual", description=__doc__)
parser.add_argument("pages", nargs="+", type=Path)
parser.add_argument("--keep", type=Path, help="a folder for the example files and the outputs")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    work = Path(arguments.keep or scratch).resolve()
    (work / "examples").mkdir(parents=True, exist_ok=True)
    for page in map(Path.resolve, arguments.pages):
        folder = work / f"{page.parent.name}-{page.stem}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        start = time.process_time()
        run_page(page, folder, ExampleFiles(work / "examples"))
        for picture in pictures(page) if page.parent != ROOT else ():
            drawn = Image.open(folder / picture.name).convert("RGB")
            drawn.thumbnail((WIDEST, 2 * WIDEST), Image.Resampling.LANCZOS)
            picture.parent.mkdir(parents=True, exist_ok=True)
            drawn.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(picture, optimize=True)
        print(f"{page.name} ran in {time.process_time() - start:.0f} s of CPU time.")
