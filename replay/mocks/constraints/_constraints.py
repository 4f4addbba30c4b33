"""Gathers the constraints of every file of the recorded code."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import PurePosixPath

from ...wording import parse_sources
from ._documents import DOCUMENT_SUFFIXES, read_document
from ._findings import Findings
from ._python import read_python
from ._sql import read_sql
from ._templates import is_template, read_template


class Constraints:
    """Built from the recorded code, by path. A file that does not parse is passed over."""

    texts: frozenset[str]
    """Every string that the code could test a whole value against."""
    fragments: tuple[str, ...]
    """The fixed pieces that it looks for inside values, longest first."""
    numbers: tuple[Decimal, ...]
    """Its numbers, and the bounds that its types imply, sorted."""
    moments: tuple[datetime, ...]
    """Its dates and times as they are written, without their zones, sorted."""
    zones: tuple[str, ...]
    """The IANA time zones that it names, sorted."""
    patterns: tuple[re.Pattern[str], ...]
    """Its regular expressions, with their flags."""

    def __init__(self, sources: Mapping[str, bytes]) -> None:
        self._found = Findings()
        python = []
        for path, source in sorted(sources.items()):
            suffix = PurePosixPath(path).suffix.lower()
            if suffix in (".py", ".pyi", ".pyw"):
                python.append(source)
            else:
                with suppress(RecursionError):
                    self._read(suffix, source.decode("utf-8-sig", "replace"))
        read_python(parse_sources(python), self._found)
        self._publish()

    def add_sql(self, statement: str) -> None:
        """Takes in a statement from the schema of a mounted database."""
        read_sql(statement, self._found)
        self._publish()

    def _read(self, suffix: str, text: str) -> None:
        if is_template(text):
            read_template(text, self._found)
        if suffix in (".sql", ".ddl"):
            read_sql(text, self._found)
        elif suffix in DOCUMENT_SUFFIXES:
            read_document(suffix, text, self._found)

    def _publish(self) -> None:
        found = self._found
        self.texts = frozenset(found.texts)
        self.fragments = tuple(sorted(found.fragments, key=lambda fragment: (-len(fragment), fragment)))
        self.numbers = tuple(sorted(found.numbers))
        self.moments = tuple(sorted(found.moments))
        self.zones = tuple(sorted(found.zones))
        self.patterns = tuple(sorted(found.patterns, key=lambda pattern: (pattern.pattern, pattern.flags)))
