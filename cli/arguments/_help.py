"""Lays out `--help` as plain text. Typer's own layout shows Python's types, and cuts a third off each line."""

import inspect
import shutil
import textwrap
from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

_ORDER = (
    "demo", "init",
    "record", "import", "collect", "check", "expand",
    "runs", "show", "diff", "sql", "artifacts", "view",
    "replay", "twin", "regress",
    "note", "export", "send",
    "review", "audit", "verify", "purge", "compact", "keys", "policy", "users",
)  # fmt: skip
"""The order of the commands in the help. Any other comes last under its heading."""


def _panel(item: Any, default: str) -> str:
    panel = getattr(item, "rich_help_panel", None)
    return panel if isinstance(panel, str) else default


def _value_name(parameter: Any) -> str:
    return str(parameter.metavar or parameter.name.strip("_").upper()).strip("[].")


def _in_usage(argument: Any) -> str:
    name = _value_name(argument) if argument.required else f"[{_value_name(argument)}]"
    return name if argument.nargs == 1 else f"{name}..."


def describe_parameter(parameter: Any) -> tuple[str, str]:
    """How an argument or option is written, and its help with any default."""
    text, default = parameter.help or "", parameter.default
    if parameter.param_type_name == "argument":
        return _value_name(parameter), text
    names = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    if parameter.is_flag:
        return names, text
    if parameter.required:
        text += " Required."
    elif default not in (None, "", (), []) and parameter.show_default is not False:
        text += f" [default:\xa0{f'{default:g}' if isinstance(default, float) else default}]"
    return f"{names} {_value_name(parameter)}", text.strip()


def subcommands(command: Any) -> dict[str, str]:
    """Each subcommand's summary, which is the first sentence of its docstring, in the order of the help."""
    children = getattr(command, "commands", {})
    names = [*(_ORDER if command.name == "tracemask" else ()), *children]
    return {name: " ".join((children[name].help or "").split()).split(". ")[0].rstrip(".") for name in names}


def _page(command: Any, context: Any) -> str:
    width = max(50, min(shutil.get_terminal_size().columns, 110) - 1)
    sections: dict[str, dict[tuple[str, str], None]] = defaultdict(dict)
    for name, summary in subcommands(command).items():
        sections[_panel(command.commands[name], "Commands")][name, summary] = None
    for parameter in sorted(command.get_params(context), key=lambda p: p.param_type_name != "argument"):
        if not parameter.hidden:
            kind = "Arguments" if parameter.param_type_name == "argument" else "Options"
            sections[_panel(parameter, kind)][describe_parameter(parameter)] = None
    indent = 4 + max(len(name) for rows in sections.values() for name, _ in rows)

    def prose(text: str | None) -> list[str]:
        paragraphs = filter(None, inspect.cleandoc(text or "").split("\n\n"))
        return [p if p.startswith(" ") else textwrap.fill(p, width, break_on_hyphens=False) for p in paragraphs]

    def line(name: str, text: str) -> str:
        start = f"  {name}".ljust(indent)
        wrapped = textwrap.wrap(text, width - indent, break_on_hyphens=False)
        return (start + f"\n{' ' * indent}".join(wrapped)).replace("\xa0", " ").rstrip()

    tables = ["\n".join([f"{title}:", *(line(*row) for row in rows)]) for title, rows in sections.items()]
    usage = " ".join(["Usage:", context.command_path, *command.collect_usage_pieces(context)])
    return "\n\n".join([usage, *prose(command.help), *tables, *prose(command.epilog)])


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_in_usage(p) for p in self.params if p.param_type_name == "argument")]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(_page(self, ctx))


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(_page(self, ctx))
