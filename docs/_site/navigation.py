"""The sidebar. A page joins it by being in a part's folder, and index.md gives the order."""

import math
import re
from pathlib import Path

PARTS = ("tutorials", "guides", "methods", "reference")


def toctree(names, caption=""):
    options = [":hidden:", f":caption: {caption}"] if caption else [":hidden:"]
    return "\n".join(["\n```{toctree}", *options, *names, "```\n"])


def _add_sidebar(app, name, source):
    if name != app.config.root_doc:
        return
    docs = Path(app.confdir)
    # A page that is linked twice takes the place of its last link.
    order = {page: n for n, page in enumerate(re.findall(r"\]\(([^)#]+)\.md", source[0]))}

    def pages(pattern):
        names = [
            page.relative_to(docs).with_suffix("").as_posix() for page in sorted(docs.glob(pattern))
        ]
        return sorted(names, key=lambda page: order.get(page, math.inf))

    for part in PARTS:
        source[0] += toctree(pages(f"{part}/*.md"), part.capitalize())
    loose = [page for page in pages("*.md") if page != "index"]
    project = ["Overview <../README>", *loose, "../CHANGELOG", "../CONTRIBUTING"]
    source[0] += toctree(project, "Project")


def setup(app):
    app.connect("source-read", _add_sidebar)
    # The sidebar must be made afresh when a page is added.
    app.connect("env-get-outdated", lambda app, *_: [app.config.root_doc])
