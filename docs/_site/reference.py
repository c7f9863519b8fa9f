"""A page for each public call and command, and a link to it wherever the manual names one."""

import inspect
import re
from pathlib import Path

import typer
from docutils import nodes
from navigation import toctree
from sphinx import addnodes

import ozonekit as ok
from ozonekit.cli.app import app as command_line

FOLDER = "docs/reference/generated"


def _call_page(name, call):
    module, _, own = name.replace("ok", "ozonekit", 1).rpartition(".")
    directive = f".. autofunction:: {own}"
    if inspect.ismodule(call):
        directive = f".. automodule:: {call.__name__}"
    elif inspect.isclass(call):
        # Users are handed most classes, and build only those whose example does so.
        built = f"{own}(" in inspect.getdoc(call)
        directive = f".. autoclass:: {own}{'' if built else '()'}\n   :members:"
        directive += "\n   :inherited-members: BaseException"
    return f"{name}\n{'=' * len(name)}\n\n.. currentmodule:: {module}\n\n{directive}\n"


def _command_page(name, command):
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    usage = " ".join([name, *map(_spelling, arguments), "[OPTIONS]"])
    panels = {}
    for param in command.params:
        panel = "Arguments" if param in arguments else param.rich_help_panel or "Options"
        if not param.hidden:
            panels.setdefault(panel, []).append(param)
    page = f"# {name}\n\n{_markdown(command.help)}\n\n```text\n{usage}\n```\n"
    for panel, params in panels.items():
        page += f"\n## {panel}\n\n| Name | Meaning |\n|---|---|\n"
        for param in params:
            meaning = " ".join(_markdown(param.help or "").split())
            page += f"| `{_spelling(param)}` | {meaning} {_default(param)} |\n"
    return page


def _markdown(help_text):
    """Flags become code, and no other sign has a meaning."""
    pieces = re.split(r"(`[^`]+`|--[a-z][\w-]*)", inspect.cleandoc(help_text))
    pieces[::2] = [re.sub(r"([|*_<$\[])", r"\\\1", piece) for piece in pieces[::2]]
    pieces[1::2] = [f"`{piece.strip('`')}`" for piece in pieces[1::2]]
    return "".join(pieces)


def _spelling(param):
    many = "..." if param.multiple or param.nargs == -1 else ""
    if param.param_type_name == "argument":
        return param.name.upper() + many
    flags = ", ".join([*param.opts, *param.secondary_opts])
    return flags if param.is_flag else f"{flags}{' VALUE' * param.nargs}{many}"


def _default(param):
    if param.required:
        return "**Required.**"
    if param.default is None or param.default is False or param.default in ((), []):
        return ""
    if param.default is True:
        return "On by default."
    values = param.default if isinstance(param.default, list | tuple) else [param.default]
    return f"Default: `{' '.join(map(str, values))}`."


def commands(name="ozonekit", command=None):
    """Every command, by the words that run it."""
    command = command or typer.main.get_command(command_line)
    if not hasattr(command, "commands"):
        return {name: command}
    found = (commands(f"{name} {word}", below) for word, below in command.commands.items())
    return {name: command for some in found for name, command in some.items()}


def calls():
    """Every public function, class and module, by the name that the manual uses."""
    found = {f"ok.{name}": getattr(ok, name) for name in ok.__all__}
    return found | {f"ok.plot.{name}": getattr(ok.plot, name) for name in ok.plot.__all__}


CALLS, COMMANDS = calls(), commands()
# `ok.burden` and `ok.Burden` need two files, even where a file's name has no case.
PAGES = {
    name: f"{FOLDER}/{name.replace(' ', '-')}{'-class' * inspect.isclass(thing)}"
    for name, thing in (CALLS | COMMANDS).items()
}


def _write_pages(app):
    texts = {f"{PAGES[name]}.rst": _call_page(name, call) for name, call in CALLS.items()}
    texts |= {f"{PAGES[name]}.md": _command_page(name, it) for name, it in COMMANDS.items()}
    files = {Path(app.srcdir, name): text for name, text in texts.items()}
    folder = Path(app.srcdir, FOLDER)
    folder.mkdir(exist_ok=True)
    for stale in set(folder.iterdir()) - set(files):
        stale.unlink()
    for file, text in files.items():
        if not file.exists() or file.read_text("utf-8") != text:
            file.write_text(text, "utf-8")


def _list_pages(app, name, source):
    if listed := {"docs/reference/api": CALLS, "docs/reference/commands": COMMANDS}.get(name):
        source[0] += toctree(f"/{PAGES[name]}" for name in sorted(listed, key=str.lower))


def _link_pages(app, what, name, thing, options, lines):
    """A docstring names a page by its path, which becomes a link."""
    lines[:] = [re.sub(r"`?\b(docs/[\w/-]+)\.md`?", r":doc:`/\1`", line) for line in lines]


def _link_names(app, tree):
    for code in list(tree.findall(nodes.literal)):
        page = PAGES.get(code.astext().partition("(")[0])
        linked = isinstance(code.parent, nodes.reference | nodes.title | nodes.inline)
        if page and page != app.env.docname and not linked:
            link = addnodes.pending_xref(
                "", code.deepcopy(), refdomain="std", reftype="doc", reftarget=f"/{page}"
            )
            link["refexplicit"] = True
            code.replace_self(link)


def _keep_code(app, tree, name):
    """Sphinx resolves a link to a page as plain text."""
    for link in tree.findall(nodes.reference):
        if link.astext().partition("(")[0] in PAGES and not link.next_node(nodes.literal):
            link[:] = [nodes.literal(text=link.astext())]


def setup(app):
    app.connect("builder-inited", _write_pages)
    app.connect("source-read", _list_pages)
    app.connect("autodoc-process-docstring", _link_pages)
    app.connect("doctree-read", _link_names)
    app.connect("doctree-resolved", _keep_code)
