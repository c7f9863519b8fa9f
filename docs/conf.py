"""Settings of the site. Its source is the repository's root, so that plain links hold in both."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("_site")))

project = html_title = "ozonekit"
root_doc = "docs/index"
include_patterns = ["*.md", "docs/**"]
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "formulas",
    "navigation",
    "reference",
]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
smartquotes_action = "D"  # dashes only: curly quotes would spoil a value such as "auto"

default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_google_docstring = False
# These keep an entry for several names, such as "lower, upper : float", in one piece.
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_math_renderer = "mathml"
html_static_path = ["_site/static"]
html_css_files = ["manual.css"]
html_show_search_summary = False  # it needs a web server
html_show_copyright = html_copy_source = False
