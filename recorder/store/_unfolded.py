"""Reads the journals for a snapshot. The previous snapshot's parsing is reused, as most of it has not changed."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from ._fold import fold_journal, fold_rows
from ._folder import Folder
from ._journal import ReadRows, Row, scan_frames


@dataclass(frozen=True, repr=False)
class ParsedJournal:
    """One journal. Never changed, because threads share it."""

    stamp: Hashable
    tables: dict[str, list[Row]]
    damaged: bool = False
    live: bool = False
    end: int = 0
    by_run: dict[str, tuple[ReadRows, dict[str, list[Row]]]] = field(default_factory=dict)
    """While it is live: each run's rows as written and as folded."""


_kept: dict[tuple[str, str], ParsedJournal] = {}


def parse(folder: Folder, name: str, stamp: Hashable) -> ParsedJournal:
    known = _kept.get((str(folder), name))
    if known and known.stamp == stamp and not known.live:
        return known
    live = folder.is_live(name)
    if known and known.stamp == stamp and live:
        return known
    if live and (longer := _extended(folder, name, stamp, known if known and known.end else ParsedJournal(None, {}))):
        return longer
    return ParsedJournal(stamp, *fold_journal(folder.read(name), live=live), live)


def keep(folder: Folder, journals: Mapping[str, ParsedJournal]) -> None:
    global _kept
    _kept = {(str(folder), name): parsed for name, parsed in journals.items()}


def _extended(folder: Folder, name: str, stamp: Hashable, known: ParsedJournal) -> ParsedJournal | None:
    """Reads only the new frames, and folds only the runs that they touch. None if anything is amiss."""
    with folder.spool.open(name, 0) as file:
        file.seek(known.end)
        data = file.read()
    tables = defaultdict(list, {table: list(rows) for table, rows in known.tables.items()})
    touched: dict[str, ReadRows] = defaultdict(list)
    by_run = dict(known.by_run)
    try:
        rows, damaged, end = scan_frames(data)
        for table, row in rows:
            if table in ("runs", "steps"):
                touched[row["run_id"]].append((table, row))
            else:
                tables[table].append(row)
        for run_id, new in touched.items():
            written = by_run[run_id][0] + new if run_id in by_run else new
            by_run[run_id] = written, fold_rows(written, live=True)
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    for table in ("runs", "steps"):
        tables[table] = [row for _, folded in by_run.values() for row in folded[table]]
    return None if damaged else ParsedJournal(stamp, tables, False, True, known.end + end, by_run)
