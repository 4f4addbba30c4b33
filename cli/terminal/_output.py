"""Prints to a terminal. Users' text stays text: no markup is read in it, and no control character passes."""

import contextlib
import datetime as dt
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Table
from rich.text import Text

from ...schemas import Value, jsonable

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xa0\u200b\u202a-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")


def console(*, stderr: bool = False) -> Console:
    """Output to a pipe is not wrapped at 80 columns, so that `grep` sees whole values."""
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=None if terminal else 200)


def safe(text: str) -> str:
    """The text with control and invisible characters escaped. Line ends and tabs stay."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str, style: str = "", *, stderr: bool = False) -> None:
    console(stderr=stderr).print(Text(safe(text), style), soft_wrap=True)


@dataclass(repr=False)
class _Labelled:
    label: Text
    text: Text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = self.text.wrap(console, max(20, options.max_width - len(self.label)), overflow="fold")
        for number, line in enumerate(lines if console.is_terminal else self.text.split()):
            line.rstrip()
            whole = (Text(" " * len(self.label)) if number else self.label) + line
            yield from whole.render(console, end="\n")


def labelled(label: str, label_style: str, text: str, style: str = "") -> RenderableType:
    """Text that wraps under itself on a terminal, and stays one line in a pipe."""
    return _Labelled(Text.assemble((label, label_style)), Text.assemble((safe(text), style)))


def print_json(value: Value) -> None:
    print(json.dumps(jsonable(value), indent=2))


def brief(value: Value, width: int | None) -> str:
    """A value on one line of at most `width` characters; whole if that is None."""
    text = value if isinstance(value, str) else json.dumps(jsonable(value), ensure_ascii=False)
    if width is None:
        return safe(text)
    line = safe(re.sub(r"\s*\n\s*", " ", text[: width * 4]))
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def local_time(microseconds: int | None) -> str:
    return "" if microseconds is None else f"{dt.datetime.fromtimestamp(microseconds / 1e6):%Y-%m-%d %H:%M:%S}"


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, right: Sequence[str] = (), optional: Sequence[str] = ()
) -> None:
    """The `optional` columns are left out, in that order, until the table fits the terminal."""
    terminal = console()
    cells = [[c if isinstance(c, Text) else Text("" if c is None else safe(str(c))) for c in row] for row in rows]
    shown = list(range(len(columns)))
    for name in optional:
        widths = [max([len(columns[index]), *(row[index].cell_len for row in cells)]) for index in shown]
        if sum(widths) + 2 * (len(shown) - 1) > terminal.width:
            shown.remove(columns.index(name))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in (columns[index] for index in shown):
        table.add_column(Text(safe(name)), justify="right" if name in right else "left", overflow="fold")
    for row in cells:
        table.add_row(*(row[index] for index in shown))
    terminal.print(table)


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    """Progress bars on a terminal's standard error, gone when the work is done."""
    columns = [SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()]
    with Progress(*columns, console=console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bars:
        yield bars
