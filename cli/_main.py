"""Collects the commands, and turns errors into one message and an exit status."""

import importlib
import os
import pkgutil
import sys
import traceback

import typer

from ..schemas import TracemaskError
from . import commands
from .arguments import Command, Group, app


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
    from .terminal import safe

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
