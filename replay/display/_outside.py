"""Folds outside steps, of which one tool can make thousands, into one line under that tool."""

from collections import Counter
from collections.abc import Callable, Sequence

from ...schemas import OUTSIDE_KINDS, Step

_MOST_NAMES = 4


def fold_outside(tree: Sequence[tuple[int, Step]], stays_open: Callable[[int], bool] = lambda _: False) -> list[range]:
    """The places in the tree that each line stands for.

    Neighbouring outside steps share a line. One that did not pass, or that `stays_open`, has its own.
    """
    lines: list[range] = []
    folding = False
    for place, (depth, step) in enumerate(tree):
        folds = step.kind in OUTSIDE_KINDS and step.status == "ok" and not stays_open(place)
        if folds and folding and depth >= tree[lines[-1].start][0]:
            lines[-1] = range(lines[-1].start, place + 1)
        else:
            lines.append(range(place, place + 1))
        folding = folds
    return lines


def outside_summary(steps: Sequence[Step]) -> str:
    """Their kinds and names, each with its count. It needs only the skeleton."""
    counts = Counter((step.kind, step.name) for step in steps)
    words, kind = [], None
    for (its_kind, name), times in list(counts.items())[:_MOST_NAMES]:
        words.append((name if its_kind == kind else f"{its_kind} {name}") + (f" ×{times:,}" if times > 1 else ""))
        kind = its_kind
    rest = sum(list(counts.values())[_MOST_NAMES:])
    return ", ".join(words) + (f" and {rest:,} more" if rest else "")
