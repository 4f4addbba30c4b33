"""The scalars that a search may change, and masked text with places for them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from ...schemas import Value

Quote = Callable[[Value], str]
"""Writes a value as the text around it needs."""


@dataclass(slots=True, eq=False)
class Cell:
    """One scalar that replay feeds to the code."""

    id: int
    original: Value = field(repr=False)
    mock: Value = field(repr=False)
    column: str
    """Groups like cells of one place. Indices and masked keys are `*`, so the twin's reader may see it."""
    label: str
    """The field or header, as the twin shows it."""
    place: str
    step_id: str | None
    record: Hashable = field(repr=False)
    """The row or innermost object."""
    keys: tuple[str, ...] = field(repr=False)
    """The original data keys on its path, outermost first."""
    is_key: bool
    kind: str
    """number, date, time, identifier, boolean, category, words, text or empty."""
    identity: Hashable | None = field(repr=False)
    """Equal for cells that must share a mock, apart from case, padding and separators."""
    choices: Sequence[Value] = field(default=(), repr=False)
    """What its mock was picked from: the members of an enum, or the mocks of a category."""


class Text:
    """Masked text in parts, some of which are cells."""

    __slots__ = ("parts", "spots")

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.spots: dict[int, tuple[int, Quote]] = {}

    def embed(self, inner: "Text", escape: Callable[[str], str]) -> None:
        """Append text that stands inside a quoted string. `escape` must work character by character."""

        def escaped(quote: Quote) -> Quote:
            return lambda value: escape(quote(value))

        for number, (index, quote) in inner.spots.items():
            self.spots[number] = (index + len(self.parts), escaped(quote))
        self.parts.extend(map(escape, inner.parts))

    def changed(self, overrides: Mapping[int, Value]) -> list[str]:
        """The parts with these cells replaced; the very same list if that changes nothing."""
        parts = self.parts
        for number in self.spots.keys() & overrides.keys() if overrides else ():
            index, quote = self.spots[number]
            if (part := quote(overrides[number])) != parts[index]:
                parts = parts.copy() if parts is self.parts else parts
                parts[index] = part
        return parts

    def drain(self) -> str:
        text = "".join(self.parts)
        self.parts.clear()
        return text
