"""The fixed strings that a regular expression spells."""

from collections.abc import Iterator, Sequence

from ._regex_tree import Assertion, Character, Group, Node, Repeat

# `[01]` and `[A-F]` name their options, but `[0-9]` and `[A-Z]` only describe a format.
_LARGEST_CLASS = 8
_MOST_COMBINATIONS = 64
_MOST_REPEATS = 8


def whole_strings(tree: Group) -> Iterator[str]:
    """What the whole pattern spells if that is finite, and likewise each branch of each alternation."""
    for group in _groups(tree):
        spellings = [text for branch in group.branches for text in _sequence_spellings(branch) or ()]
        if group is tree or len(group.branches) > 1 or len(spellings) > 1:
            yield from spellings


def literal_runs(node: Node) -> Iterator[str]:
    """The longest stretches without a wildcard, with small choices written out."""
    match node:
        case Group(branches):
            for branch in branches:
                yield from _runs(branch)
        case Repeat(Group() as body) | Assertion(Group() as body):
            yield from literal_runs(body)


def _runs(sequence: Sequence[Node]) -> Iterator[str]:
    runs, ends_choice = [""], False
    for node in _flattened(sequence):
        options = _spellings(node)
        if options is None or isinstance(node, Assertion):
            yield from runs
            yield from literal_runs(node)
            runs, ends_choice = [""], False
            continue
        is_choice = not isinstance(node, Character) and len(options) > 1
        # A choice of whole words stands alone, so that in "(GET|POST) /api" a PUT still leaves "/api".
        inside_word = any(run[-1:].isalnum() for run in runs) and any(option[:1].isalnum() for option in options)
        if len(runs) * len(options) > _MOST_COMBINATIONS or ((is_choice or ends_choice) and not inside_word):
            yield from runs
            runs = [""]
        runs, ends_choice = [run + option for run in runs for option in options], is_choice
    yield from runs


def _flattened(sequence: Sequence[Node]) -> Iterator[Node]:
    for node in sequence:
        if isinstance(node, Group) and len(node.branches) == 1:
            yield from _flattened(node.branches[0])
        else:
            yield node


def _groups(node: Node) -> Iterator[Group]:
    match node:
        case Group(branches):
            yield node
            for branch in branches:
                for child in branch:
                    yield from _groups(child)
        case Repeat(Group() as body) | Assertion(Group() as body):
            yield from _groups(body)


def _spellings(node: Node) -> list[str] | None:
    """Every string that the node matches, or None if there are too many."""
    match node:
        case Character(options, listed=True) if len(options) <= _LARGEST_CLASS:
            return list(options)
        case Assertion():
            return [""]
        case Group(branches):
            return _together([_sequence_spellings(branch) for branch in branches])
        case Repeat(body, least, int(most)) if most <= _MOST_REPEATS:
            once = _spellings(body)
            return _together([_product([once] * count) for count in range(least, most + 1)])
    return None


def _sequence_spellings(sequence: Sequence[Node]) -> list[str] | None:
    return _product([_spellings(node) for node in sequence])


def _product(parts: list[list[str] | None]) -> list[str] | None:
    texts = [""]
    for options in parts:
        if options is None or (min(len(texts), len(options)) > 1 and len(texts) * len(options) > _MOST_COMBINATIONS):
            return None
        texts = [text + option for text in texts for option in options]
    return texts


def _together(choices: list[list[str] | None]) -> list[str] | None:
    return None if None in choices else [text for texts in choices for text in texts or ()]
