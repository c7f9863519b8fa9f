"""A command's last lines: its verdict, and a command to run next."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from ozonekit.cli.options import listed


@dataclass(frozen=True)
class NextStep:
    """`purpose` follows "Next, to". The options in `carried` are repeated as they were given."""

    purpose: str
    words: Sequence[object]
    carried: Collection[str] = ()

    def line(self, params: Iterable[Any], given: Mapping[str, Any]) -> str:
        """For a POSIX shell."""
        command, *rest = map(_word, self.words)
        repeated = [
            word for one in params if one.name in self.carried for word in _typed(one, given)
        ]
        return shlex.join(["ozonekit", command, *repeated, *rest])


@dataclass(frozen=True)
class Ending:
    """What a command returns. `result` is anything that has a report, or the verdict as text.

    Without a `step`, the next one is to save the report's figures, or else to inspect `source`.
    """

    result: object
    step: NextStep | None = None
    source: Sequence[object] = ()

    def verdict(self) -> str:
        if isinstance(self.result, str):
            return self.result
        from ozonekit.report.choosing import verdict_on

        return verdict_on(self.result).headline

    def next_step(self, settings: Mapping[str, Any], file: Path) -> NextStep:
        if self.step:
            return self.step
        if "figures" in settings:
            return inspecting(*self.source)
        words = [*settings["command"].split(), "--settings", file, "--figures", "pdf"]
        return NextStep("repeat this run and save its figures for a paper", words)


def inspecting(*paths: object) -> NextStep:
    return NextStep(f"describe {paths[0]}", ["inspect", *paths])


def unused(path: Path) -> Path:
    """`path`, or a numbered name beside it, so that a pasted command replaces nothing."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(one for some in ([path], numbered) for one in some if not one.expanduser().exists())


def _word(value: object) -> str:
    is_like_a_flag = isinstance(value, Path) and str(value).startswith("-")
    return f"./{value}" if is_like_a_flag else str(value)


def _typed(param: Any, given: Mapping[str, Any]) -> Iterator[str]:
    """The words that give a parameter its value, unless that is its default."""
    value = given[param.name]
    if value in (None, [], param.default):
        return
    if param.param_type_name == "argument":
        yield from map(_word, listed(value))
    elif param.is_flag:
        yield (param.opts if value else param.secondary_opts)[0]
    else:
        yield from (param.opts[0], *map(_word, listed(value)))
