"""Splits a result into pages, one for each step, and joins them again in a replay."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ....schemas import DriverFacts
from ._answers import Answer
from ._cells import Row, live_rows, plain_rows
from ._requests import Request

PAGE_ROWS = 1000
PAGE_BYTES = 1 << 20

_COUNT = re.compile(r" \d+$")


@dataclass(slots=True)
class Result:
    """What a statement gave, as any driver has it."""

    columns: list[str] | None = None
    rows: list[Row] = field(default_factory=list, repr=False)
    rowcount: int = -1
    facts: DriverFacts = field(default_factory=DriverFacts)
    lastrowid: int | None = None

    @property
    def types(self) -> list[int]:
        """0, for an unknown type, where the recording has none."""
        types = self.facts.get("types", [])
        return [*types, *[0] * (len(self.columns or ()) - len(types))]

    @property
    def status(self) -> str:
        """As PostgreSQL says it: `UPDATE 3`."""
        return self.facts.get("tag", "") + (f" {self.rowcount}" if self.rowcount >= 0 else "")


def tag_of(status: str) -> str:
    return _COUNT.sub("", status)


def fill_page(page: list[Row], rows: Iterator[Row]) -> bool:
    """Add rows until the page is full, and say whether it is. What was added stays if `rows` raises."""
    size = 0
    for row in rows:
        page.append(row)
        for value in row:
            if type(value) is str or type(value) is bytes:
                size += len(value)
        if len(page) >= PAGE_ROWS or size >= PAGE_BYTES:
            return True
    return False


def output_of(request: Request, result: Result) -> Answer:
    facts = result.facts
    if "count" not in facts and result.rowcount == (request.sets.count if request.sets else 1):
        facts = facts | {"count": "each"}
    output: Answer = {
        "columns": result.columns,
        "rows": result.rows,
        "rowcount": None if result.rowcount < 0 else result.rowcount,
        "protocol": facts,
    }
    if result.lastrowid:
        output["lastrowid"] = result.lastrowid
    return output


def pages_of(request: Request, result: Result, rows: Iterator[Row], *, last: bool = True) -> Iterator[Answer]:
    """For a driver that has all the rows already. `result` has the rest, and `last` is false if another follows."""
    if result.columns is not None and result.rowcount >= 0:
        result.facts["count"] = "rows"
    while True:
        result.rows = []
        full = fill_page(result.rows, rows)
        result.rows, classes = plain_rows(result.rows, result.facts.get("types", []))
        output = output_of(request, result)
        if classes:
            output["protocol"] = output["protocol"] | {"classes": classes}
        if full or not last:
            output["protocol"] = output["protocol"] | {"next": "page" if full else "result"}
        yield output
        if not full:
            return


def results_of(request: Request, pages: list[Answer]) -> list[Result]:
    """Counts are worked out again, since a twin has other rows and other numbers than the run."""
    results: list[Result] = []
    for page in pages:
        facts = page.get("protocol", DriverFacts())
        if not results or results[-1].facts.get("next") == "result":
            count = page.get("rowcount")
            results.append(
                Result(page.get("columns"), [], -1 if count is None else count, lastrowid=page.get("lastrowid"))
            )
        result = results[-1]
        result.facts = facts
        result.rows += live_rows(page.get("rows", []), facts.get("classes", {}))
        if facts.get("count") == "rows":
            result.rowcount = len(result.rows)
        elif facts.get("count") == "each":
            result.rowcount = request.sets.count if request.sets else 1
    return results
