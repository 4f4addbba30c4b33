"""Finds a table's header. A row that might be data is data."""

from collections import Counter

from ..names import CodeNames, words_of_name
from ..values import kind_of

_DATA = ("number", "moment", "identifier")
# Many neutral words, such as `Sales` and `Manager`, are values as often as headers. These seldom are.
_HEADINGS = frozenset(
    """address amount answer category city code comment comments country date department description email id input item
    key label message name note notes number output question role status surname text title total type username
    value""".split()  # noqa: SIM905
)
LOOKED_AT = 200


def find_header(rows: list[list[str]], names: CodeNames) -> int | None:
    """The header's index among the first rows of a table. Titles may stand above it."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widths = Counter(count for count in filled if count)
    if not widths:
        return None
    usual = max(widths, key=lambda count: (widths[count], count))
    past_data = False
    for index, row in enumerate(rows[:30]):
        if filled[index] * 2 > usual or filled[index] > 2:
            # Below a row that may be data, only the code's own names make a header.
            named = all(names.is_named(cell) for cell in row if cell.strip())
            if (not past_data or (named and filled[index] > 1)) and _is_header(row, rows[index + 1 :], names):
                return index
            past_data = past_data or filled[index] >= usual
    return None


def _is_header(row: list[str], below: list[list[str]], names: CodeNames) -> bool:
    cells = {at: cell.strip() for at, cell in enumerate(row) if cell.strip()}
    kept = sum(map(names.reads_as_heading, cells.values()))
    is_named = names.is_named
    named = sum(map(is_named, cells.values()))
    usual = any(
        not _HEADINGS.isdisjoint(words_of_name(cell)[-1:]) for cell in cells.values() if names.reads_as_heading(cell)
    )
    data = contrast = looked_up = 0
    # Files that were joined end to end repeat their header.
    below = [other for other in below if other != row or len(cells) < 2]
    for at, cell in cells.items():
        column = [other[at].strip() for other in below if at < len(other) and other[at].strip()]
        if cell in column and not (kept == len(cells) > 1 and named):
            return False
        # The code also names values, as the keys of a table of rates. Then it names others of the column too.
        looked_up += is_named(cell) and any(map(is_named, column[:20]))
        kind, kinds = kind_of(cell), [kind_of(value) for value in column[:20]]
        if kind in _DATA and not names.reads_as_heading(cell) and kinds.count(kind) * 2 >= len(kinds):
            data += 1
        else:
            contrast += sum(other in (*_DATA, "choice") and other != kind for other in kinds) * 2 > len(kinds)
    if data:
        mostly = kept > data + 1 and kept * 2 > len(cells) and (usual or contrast > 0 or named > looked_up)
        return mostly or (named > 0 and kept > 1 and contrast > 0)
    if contrast or named > looked_up or (named and usual):
        return True
    return usual and kept * 2 > len(cells) and not _all_neutral(below, names)


def _all_neutral(rows: list[list[str]], names: CodeNames) -> bool:
    """Whether the rows are as much made of neutral words as a header is."""
    cells = [cell for row in rows[:20] for cell in row if cell.strip()]
    return sum(map(names.reads_as_heading, cells)) * 2 > len(cells)
