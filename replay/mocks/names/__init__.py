"""Decides which names may stay in a twin: those that the code uses, and those made of neutral words."""

# mypy: implicit-reexport
from ._code import CodeNames, names_in
from ._neutral import is_field_name, is_neutral, is_neutral_name, words_of_name
