"""Writes commands.md and python.md from the code's own definitions. Run it as `python docs/generate.py`."""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

from tracemask.cli._main import load
from tracemask.cli.arguments._help import describe_parameter, subcommands
from tracemask.replay.pytest_plugin import tracemask_replay

PUBLIC_MODULES = (
    "tracemask.recorder",
    "tracemask.recorder.otel",
    "tracemask.recorder.testing",
    "tracemask.recorder.integrations.openai_agents",
    "tracemask.recorder.integrations.opensandbox",
    "tracemask.recorder.integrations.sbx",
    "tracemask.replay",
    "tracemask.schemas",
    "tracemask.cli",
)
NOTICE = "Generated from the code by `python docs/generate.py`. To change this page, change the code."


def table(headings: tuple[str, str], rows: list[tuple[str, str]]) -> str:
    lines = [f"| {name} | {' '.join(text.split()).replace('|', '&#124;')} |" for name, text in [headings, *rows]]
    return "\n".join([lines[0], "|---|---|", *lines[1:]]) if rows else ""


def prose(docstring: str | None) -> Iterator[str]:
    """A docstring as Markdown: `Args:` becomes a table, and an indented paragraph a code block."""
    for paragraph in inspect.cleandoc(docstring or "").split("\n\n"):
        if paragraph.startswith("Args:"):
            _, *parts = re.split(r"^    (\S+): ", paragraph, flags=re.MULTILINE)
            rows = [(f"`{name}`", text) for name, text in zip(parts[::2], parts[1::2], strict=True)]
            yield table(("name", "meaning"), rows)
        else:
            yield f"```text\n{textwrap.dedent(paragraph)}\n```" if paragraph.startswith(" ") else paragraph


def command_sections(command: Any, path: list[str]) -> Iterator[str]:
    context = command.context_class(command)
    yield f"{'#' * len(path)} {' '.join(path[1:]) or 'Commands'}"
    if len(path) == 1:
        yield NOTICE
    yield f"```text\n{' '.join([*path, *command.collect_usage_pieces(context)])}\n```"
    yield from prose(command.help)
    children = subcommands(command)
    links = [(f"[`{name}`](#{'-'.join([*path[1:], name])})", summary) for name, summary in children.items()]
    yield table(("command", "does"), links)
    rows = [describe_parameter(parameter) for parameter in command.params if not parameter.hidden]
    yield table(("argument", "meaning"), [(f"`{name}`", text) for name, text in rows])
    yield from prose(command.epilog)
    for name in children:
        yield from command_sections(command.commands[name], [*path, name])


def signature(function: Callable[..., Any], name: str) -> str:
    """Read from the source, which has the types' short names and is the same in every version of Python."""
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    node.args.args = [argument for argument in node.args.args if argument.arg != "self"]
    returns = f" -> {ast.unparse(node.returns)}" if node.returns and node.name != "__init__" else ""
    text = f"{name}({ast.unparse(node.args).replace('=', ' = ')}){returns}"
    # Lines may break only after a comma. `pages` turns the no-break spaces back.
    return textwrap.fill(re.sub("(?<!,) ", "\xa0", text), 110, subsequent_indent="    ")


def class_sections(cls: type) -> Iterator[str]:
    # Users get a Run or a Result, and never make one.
    if "__init__" in vars(cls) and cls.__name__ not in ("Run", "Result"):
        yield f"```text\n{signature(vars(cls)['__init__'], cls.__name__)}\n```"
    yield from prose(cls.__doc__)
    if issubclass(cls, Exception):
        yield f"A subclass of `{cls.__bases__[0].__name__}`."
    if issubclass(cls, BaseModel):
        yield table(("field", "meaning"), [(f"`{n}`", f.description or "") for n, f in cls.model_fields.items()])
    properties = {name: member for name, member in vars(cls).items() if isinstance(member, property) and name[0] != "_"}
    yield table(("property", "meaning"), [(f"`{name}`", member.__doc__ or "") for name, member in properties.items()])


def python_sections() -> Iterator[str]:
    yield from ("# Python API", NOTICE, "Only the names on this page are public.")
    for module in map(importlib.import_module, PUBLIC_MODULES):
        yield f"## {module.__name__}"
        for name in module.__all__:
            value = getattr(module, name)
            yield f"### {name}"
            if inspect.isclass(value):
                yield from class_sections(value)
            elif not callable(value):
                shown = re.sub(r"tracemask[\w.]*\._\w+\.", "", repr(value))  # A private module's name helps no reader.
                yield f"```text\n{name} = {shown}\n```"
            else:
                yield f"```text\n{signature(value, name)}\n```"
                yield from prose(value.__doc__)
    yield from ("## The pytest fixture", "### tracemask_replay")
    yield from prose(inspect.unwrap(tracemask_replay).__doc__)


def pages() -> dict[str, str]:
    commands = command_sections(typer.main.get_command(load()), ["tracemask"])
    both = {"commands.md": commands, "python.md": python_sections()}
    return {name: "\n\n".join(filter(None, parts)).replace("\xa0", " ") + "\n" for name, parts in both.items()}


if __name__ == "__main__":
    for page, content in pages().items():
        Path(__file__).with_name(page).write_text(content, encoding="utf-8")
