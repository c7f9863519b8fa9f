"""Formulas as MathML, which a browser draws with no script and no network."""

import re

from docutils import nodes
from docutils.utils.math import MathError
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.util import logging


def _write(translator, node):
    block = isinstance(node, nodes.math_block)
    try:
        mathml = tex2mathml(node.astext(), as_block=block)
    except MathError as error:
        logging.getLogger(__name__).warning("%s: %s", error, node.astext(), location=node)
    else:
        # Chromium leaves no space around a function's name, as in "n ln x".
        mathml = re.sub(r"<mi>(?=\w+</mi>\s*<mo>&ApplyFunction;)", '<mi class="function">', mathml)
        translator.body.append(f'<div class="formula">{mathml}</div>' if block else mathml)
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (_write, None), (_write, None))
