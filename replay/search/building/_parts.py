"""The pieces of a text that the code looks for, which a mock may keep."""

import re
from collections import Counter
from collections.abc import Sequence

from ...mocks.drawing import SurveyedRun
from ...mocks.values import whole_words


def parts_in(text: str, run: SurveyedRun) -> list[str]:
    """Each as the text spells it. A version number after one, as in HTTP/1.1, is part of it."""
    lowered, found = text.lower(), []
    for piece in run.constraints.fragments:
        if piece.lower() in lowered and not piece.isdigit():
            version = r"(?:\.[0-9](?![0-9]))?" * piece[-1].isdigit()
            found += [match[0] for match in re.finditer(whole_words([piece]).pattern + version, text, re.IGNORECASE)]
    return list(dict.fromkeys(found))


def shared_parts(texts: Sequence[str], run: SurveyedRun) -> list[str]:
    """Those that belong to a column's format, and not to a few of its records."""
    counts = Counter(part for text in texts for part in parts_in(text, run) if part != text)
    return sorted(part for part, count in counts.items() if count > 1 and count * 4 >= len(texts))
