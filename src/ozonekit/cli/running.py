"""What every command shares: `--settings`, `--json`, `--figures`, its messages and last lines."""

import inspect
import io
import json as json_text
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ozonekit.cli import messages
from ozonekit.cli.ending import Ending
from ozonekit.cli.flags import Flags
from ozonekit.cli.settings_file import read_settings, recorded, write_settings
from ozonekit.errors import OzonekitError
from ozonekit.parallel import unwinding_on_signals

_PANEL = "For scripts"
_Figures = Annotated[
    Literal["pdf", "svg", "png"] | None,
    typer.Option(help="Also save each of the report's figures as a file of this kind."),
]


def runnable(name: str, command: Callable[..., Ending | None]) -> Callable[..., None]:
    """`command` with the shared options."""
    signature = inspect.signature(command)
    if "report" in signature.parameters or name.startswith("demo"):
        signature = _with_options(signature, figures=(_Figures, None))

    def take_defaults(context: typer.Context, path: Path | None) -> Path | None:
        if path:
            own = (param for param in context.command.params if param.name in signature.parameters)
            is_list = {str(param.name): param.multiple or param.nargs != 1 for param in own}
            context.default_map = read_settings(path, name, is_list)
        return path

    settings_option = typer.Option(
        help="A TOML file of options. The command line overrides it.",
        callback=take_defaults,
        is_eager=True,
        rich_help_panel=_PANEL,
    )
    json_option = typer.Option("--json", help="Print one JSON object.", rich_help_panel=_PANEL)

    @wraps(command)
    def run(
        context: typer.Context, settings: Path | None = None, json: bool = False, **options: Any
    ) -> None:
        result: dict[str, Any] = {"settings": recorded(name, options)}
        text, flags = io.StringIO(), Flags(context.command.params, options)
        own = {key: value for key, value in options.items() if key != "figures"}
        with (
            redirect_stdout(text) if json else nullcontext(),
            unwinding_on_signals(),
            messages.shown(flags, options.get("figures")) as shown,
            messages.bars(),
        ):
            ending = command(**own)
            if "output" in options:
                given = (settings, *options.values())
                files = [path for path in given if isinstance(path, Path) and path.is_file()]
                result["settings_file"] = str(write_settings(result["settings"], files))
            if ending:
                result["verdict"] = shown.headlines[-1] if shown.headlines else ending.verdict()
        last = ""
        if ending:  # printed as it is, since a word such as start=1 may be a part of the command
            step = ending.next_step(result["settings"], Path(result.get("settings_file", "")))
            result["next"] = step.line(context.command.params, options)
            last = f"\n{result['verdict']}\n" * bool(result["verdict"])
            last += f"Next, to {step.purpose}:\n  {result['next']}\n"
        if json:
            print_json(result | shown.as_plain_data() | {"text": text.getvalue() + last})
        else:
            print(last, end="")

    extended = _with_options(
        signature,
        context=(typer.Context, inspect.Parameter.empty),
        settings=(Annotated[Path | None, settings_option], None),
        json=(Annotated[bool, json_option], False),
    )
    run.__signature__ = extended  # type: ignore[attr-defined]
    run.__annotations__ = {key: param.annotation for key, param in extended.parameters.items()}
    return run


def _with_options(signature: inspect.Signature, **options: tuple[Any, Any]) -> inspect.Signature:
    """Each of `options` is an annotation and a default."""
    added = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for key, (kind, default) in options.items()
    ]
    return signature.replace(parameters=[*signature.parameters.values(), *added])


def refuse(error: OzonekitError, arguments: list[str]) -> None:
    """One message, and exit status 2."""
    print(f"Error: {error}", file=sys.stderr)
    if "--json" in arguments:
        print_json({"error": str(error)})
    sys.exit(2)


def print_json(result: dict[str, Any]) -> None:
    print(json_text.dumps(result, indent=2, default=str))
