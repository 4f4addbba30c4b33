"""Turns what a user gives as `subject=` into the ids of the people whom a run is about."""

from collections.abc import Callable, Collection
from uuid import UUID

from ...schemas import BadInput

SubjectId = str | int | UUID
Subject = SubjectId | Collection[SubjectId] | None
SubjectFunction = Callable[..., Subject]


def subject_ids(subject: Subject) -> tuple[str, ...]:
    given = subject if isinstance(subject, list | tuple | set | frozenset) else [subject]
    ids = [each for each in given if each is not None]
    if not all(isinstance(each, str | UUID) or hasattr(each, "__index__") for each in ids):
        raise BadInput(
            "A subject is a person's id, as text, an integer or a UUID, or a list of ids. Give one of those."
        )
    return tuple(text for each in ids if (text := str(each).strip()))
