"""Reads JSON, YAML and TOML that are part of the code: JSON Schemas, and settings."""

import json
import tomllib
from datetime import date, datetime, time
from decimal import Decimal

from ._findings import Findings
from ._sql import is_sql, read_sql
from ._templates import is_template, read_template

DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml", ".toml")
PATTERN_WORDS = ("pattern", "regex", "regexp", "patterns", "regexes")
# A schema's counterpart of docstrings.
_ANNOTATIONS = ("description", "title", "examples", "example", "$comment", "$schema", "$id", "$ref")
_SCHEMA_WORDS = ("$schema", "properties", "enum", "const", "type", "$ref", "anyOf", "oneOf", "allOf")
# Under these, keys are the names of fields, and one may well be called "title" or "type".
_FIELD_TABLES = ("properties", "$defs", "definitions")


def read_document(suffix: str, text: str, found: Findings) -> None:
    import yaml

    try:
        if suffix == ".json":
            document = json.loads(text, parse_float=Decimal)
        else:
            document = tomllib.loads(text) if suffix == ".toml" else list(yaml.safe_load_all(text))
    except (ValueError, ArithmeticError, yaml.YAMLError):
        return
    _read(document, "", found, set())


def read_string(text: str, found: Findings) -> None:
    """A string of the code, and the SQL, template or JSON that it may hold."""
    found.add_text(text)
    if is_template(text):
        read_template(text, found)
    if is_sql(text):
        read_sql(text, found)
    elif text.lstrip()[:1] in ("{", "[") and '"' in text:
        read_document(".json", text, found)


def names_a_pattern(name: str) -> bool:
    """Such as `pattern` or `email_regex`, but not `file_pattern` or `date_pattern`."""
    return name.lower() in PATTERN_WORDS or name.lower().endswith(("regex", "regexp"))


def _read(value: object, key: str, found: Findings, seen: set[int]) -> None:
    if isinstance(value, dict | list):
        # YAML's aliases can make a small file an endless tree.
        if id(value) in seen:
            return
        seen.add(id(value))
    match value:
        case dict():
            is_schema = key not in _FIELD_TABLES and any(word in value for word in _SCHEMA_WORDS)
            for name, child in value.items():
                if is_schema and name in _ANNOTATIONS:
                    continue
                _read(name, "pattern" if key == "patternProperties" else "", found, seen)
                _read(child, str(name), found, seen)
        case list():
            for child in value:
                _read(child, key, found, seen)
        case str():
            read_string(value, found)
            if names_a_pattern(key):
                found.add_pattern(value)
        case bool():
            pass
        case int() | float() | Decimal():
            found.add_number(value)
        case datetime():
            found.moments.add(value.replace(tzinfo=None))
        case date():
            found.moments.add(datetime.combine(value, time()))
