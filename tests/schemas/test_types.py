"""The typed dictionaries say the same as the Arrow schemas and dataclasses that they stand for."""

import dataclasses
import re
import types
import typing

import pyarrow as pa
import pytest

from tracemask.recorder.providers import CountPaths
from tracemask.schemas import (
    TOKEN_FIELDS,
    FileRow,
    FileSkeleton,
    RunRow,
    RunSkeleton,
    StepFields,
    StepKind,
    StepRow,
    StepSkeleton,
    TableRow,
    TokenCounts,
    _kinds,
)
from tracemask.schemas.tables import TABLES

ROWS = {typing.get_args(name)[0]: row for name, row in map(typing.get_args, typing.get_args(TableRow))}
ONLY_IN_JOURNALS = {"steps": {"withdrawn"}}


def python_type(column):
    if pa.types.is_list(column):
        return list[python_type(column.value_type)]
    if pa.types.is_timestamp(column):
        return int
    return {pa.string(): str, pa.int64(): int, pa.float64(): float, pa.bool_(): bool, pa.binary(): bytes}[column]


def plain(hint):
    """Without None, and with a choice of words as text."""
    if typing.get_origin(hint) is types.UnionType:
        (hint,) = set(typing.get_args(hint)) - {types.NoneType}
    return str if typing.get_origin(hint) is typing.Literal else hint


def test_every_table_has_a_row_type():
    assert ROWS.keys() == TABLES.keys()


@pytest.mark.parametrize("table", TABLES)
def test_a_row_has_the_columns_of_its_table_and_their_types(table):
    hints = typing.get_type_hints(ROWS[table])
    keys = {name: plain(hint) for name, hint in hints.items() if name not in ONLY_IN_JOURNALS.get(table, ())}
    assert keys == {column.name: python_type(column.type) for column in TABLES[table]}


@pytest.mark.parametrize(("skeleton", "row"), [(StepSkeleton, StepRow), (FileSkeleton, FileRow), (RunSkeleton, RunRow)])
def test_a_row_has_each_field_of_its_skeleton_with_the_same_type(skeleton, row):
    fields, keys = typing.get_type_hints(skeleton), typing.get_type_hints(row)
    assert {name: keys.get(name) for name in fields} == fields


def test_a_call_can_set_every_skeleton_field_but_those_that_place_and_name_it():
    fields = {field.name for field in dataclasses.fields(StepSkeleton)}
    assert set(StepFields.__annotations__) == fields - {"step_id", "parent_id", "seq", "kind", "name"}


def test_the_token_counts_are_the_same_everywhere():
    counts = [field.name for field in dataclasses.fields(StepSkeleton) if field.name.endswith("_tokens")]
    assert counts == list(TOKEN_FIELDS) == list(TokenCounts.__annotations__) == list(CountPaths.__annotations__)


def test_each_kind_is_explained():
    cells = re.findall(r"^\| ([a-z, ]+) \|", _kinds.__doc__, re.MULTILINE)[1:]
    assert sorted(word for cell in cells for word in cell.split(", ")) == sorted(typing.get_args(StepKind))
