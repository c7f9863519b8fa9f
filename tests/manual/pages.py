"""The manual's pages, and how their code is run."""

import ast
import glob
import importlib.util
import re
import shlex
import subprocess
import tomllib
import warnings
from contextlib import chdir
from itertools import pairwise
from pathlib import Path

from ozonekit import OzonekitWarning
from tests.manual.example_files import ExampleFiles, ozonekit

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
    if page.parent.name != "generated"
]
TUTORIALS = [page for page in PAGES if page.parent.name == "tutorials"]
GUIDES = [page for page in PAGES if page.parent.name == "guides"]
OTHERS = [page for page in PAGES if page not in TUTORIALS + GUIDES]

BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
_RUN_BY_INSTALL_CHECK = ("ozonekit demo emulate", "ozonekit demo fuse")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def pictures(page):
    """The picture files that a page shows."""
    names = re.findall(r"!\[[^\]]*\]\(([^)]+)\)", page.read_text("utf-8"))
    return [(page.parent / name).resolve() for name in names]


def run_page(page, folder, examples: ExampleFiles):
    """Run a page's blocks in order, in `folder`. Its Python blocks share their names."""
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}

    def provide(words):
        if page not in TUTORIALS:  # a reader of a tutorial has only what its code makes
            examples.provide(words, folder)

    with chdir(folder), warnings.catch_warnings():
        warnings.simplefilter("default", OzonekitWarning)
        for block in BLOCK.finditer(text):
            indent, language, code = block.groups()
            code = re.sub(f"(?m)^{indent}", "", code)
            line = text.count("\n", 0, block.start()) + 1
            if language == "python":
                tree = ast.parse("\n" * line + code, page)  # a traceback shows the page's line
                provide(node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
                exec(compile(tree, page, "exec"), names)  # noqa: S102
            elif language == "bash":
                for command in code.replace("\\\n", " ").splitlines():
                    _run_command(command, provide)
            elif language == "toml":
                tomllib.loads(code)
                if name := re.match(r"# (\S+\.toml)\n", code):
                    Path(name[1]).write_text(code, "utf-8")
                    provide(re.findall(r"""["']([^"']+)["']""", code))
            else:
                assert language == "text", f"{page}:{line}: mark it python, bash, toml or text"
    for picture in pictures(page) if page.parent != ROOT else ():
        assert (folder / picture.name).exists(), f"{page}: no code saves {picture.name}"


def _run_command(command, provide):
    words = shlex.split(command, comments=True)
    if words[:2] == ["./run", "ozonekit"]:
        words = words[1:]
    if not words or " ".join(words) in _RUN_BY_INSTALL_CHECK:
        return
    if words[0] in ("./run", "pip") or words[0].startswith(".ci/"):
        _check_project_command(words)
        return
    inputs = [word for before, word in pairwise(words) if before != "-o"]
    provide(word.rpartition("=")[2] for word in inputs)
    if words[0] != "ozonekit":
        subprocess.run(["bash", "-euo", "pipefail", "-c", command], check=True)
        return
    arguments = []
    for word in words[1:]:
        quoted = f'"{word}"' in command or f"'{word}'" in command
        arguments += [word] if quoted else sorted(glob.glob(word)) or [word]  # noqa: PTH207
    ozonekit(*arguments)


def _check_project_command(words):
    """A test cannot install, test or benchmark the project: check these against what does."""
    match words:
        case ["pip", "install", target]:  # .ci/install-check installs it
            extras = re.fullmatch(r"\.(?:\[(.+)\])?", target)[1]
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            assert not extras or set(extras.split(",")) <= set(project["optional-dependencies"])
        case ["./run", "python", "-m", "benchmarks", *names]:
            for name in names:
                assert (ROOT / "benchmarks" / f"{name}.py").exists(), name
        case ["./run", "python", "-m", module, *_]:
            assert importlib.util.find_spec(module), module
        case [".ci/run"]:
            pass
        case _:
            steps = (ROOT / ".ci/run").read_text()
            assert f"{shlex.join(words)}\n" in steps, f".ci/run does not run {words}"
