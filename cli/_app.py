"""Collects the commands, and turns errors into one message and an exit status."""

import importlib
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from ..schemas._errors import TracemaskError
from . import commands
from ._help import Command, Group

F = TypeVar("F", bound=Callable[..., Any])

app = typer.Typer(
    name="tracemask",
    help="Record AI agent runs, and replay their failures for readers who may not see the data.",
    cls=Group,
    epilog="Start with `tracemask demo`. Each command has its own --help.\n\n"
    "TRACEMASK_STORE names the store (default ./.tracemask) and TRACEMASK_KEYS the keyring. "
    "Exit status: 0 done, 1 a check or replay came out negative, 2 bad input, 3 refused by policy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def command(panel: str, name: str | None = None, **settings: Any) -> Callable[[F], F]:
    """Register a command under a heading of the help. Its summary there is in `_help`."""
    return app.command(name, rich_help_panel=panel, **settings)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tracemask {version('tracemask')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    return


def load() -> typer.Typer:
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    _use_our_help(app)
    return app


def _use_our_help(group: typer.Typer) -> None:
    for info in group.registered_commands:
        info.cls = Command
    for inner in group.registered_groups:
        inner.cls = Group
        if inner.typer_instance:
            _use_our_help(inner.typer_instance)


def main() -> None:
    """Run the command line on `sys.argv`."""
    from ._output import safe

    try:
        load()(prog_name="tracemask")
    except TracemaskError as error:
        print(f"tracemask: {safe(str(error))}", file=sys.stderr)
        sys.exit(error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f" at {safe(str(error.filename))}" if error.filename else ""
        print(
            f"tracemask: {error.strerror or type(error).__name__}{place}. Check the path, permissions and disk.",
            file=sys.stderr,
        )
        sys.exit(2)
    except Exception as error:
        # An unexpected exception's message can quote a payload, so only its class and place are shown.
        frames = traceback.extract_tb(error.__traceback__)[-6:]
        places = "".join(f"\n  {frame.filename}:{frame.lineno} in {frame.name}" for frame in frames)
        print(
            f"tracemask: internal error ({type(error).__name__}). Please report it with these lines:{places}",
            file=sys.stderr,
        )
        sys.exit(2)
