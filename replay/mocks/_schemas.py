"""JSON Schemas of tools and replies: what they name, what they allow, and their own mocks."""

from collections.abc import Callable, Iterator
from typing import Any

from ...schemas._values import Value

Rules = dict[str, Any]
_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_FORMATS = ("date", "date-time", "time", "duration", "email", "uri", "uuid", "hostname", "ipv4", "ipv6", "binary")
_LIMITS = frozenset(
    """minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
    minProperties maxProperties strict nullable additionalProperties""".split()  # noqa: SIM905
)
_BY_NAME = ("properties", "$defs", "definitions")
_NESTED = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "additionalProperties", "schema", "json_schema")
_DEEPEST = 30


def _resolved(schema: Value, root: Rules, depth: int = 0) -> Rules:
    """A property's rules, through references, unions and lists."""
    if not isinstance(schema, dict) or depth > 6:
        return {}
    inner = [schema.get("items")]
    for key in ("anyOf", "oneOf", "allOf"):
        inner += schema[key] if isinstance(schema.get(key), list) else []
    if isinstance(reference := schema.get("$ref"), str):
        definitions = root.get("$defs") or root.get("definitions")
        inner.append(definitions.get(reference.rpartition("/")[2]) if isinstance(definitions, dict) else None)
    rules: Rules = {}
    for found in (*(_resolved(item, root, depth + 1) for item in inner), schema):
        listed = found.get("enum")
        members = listed if isinstance(listed, list) else [found["const"]] if "const" in found else []
        rules = {**rules, **found, "enum": [*rules.get("enum", ()), *members]}
        rules.pop("const", None)
    return rules


def properties(schema: Value, root: Rules | None = None, depth: int = 0) -> Iterator[tuple[str, Rules]]:
    """Every property at any depth, with its rules."""
    if isinstance(schema, list) and depth < _DEEPEST:
        for item in schema:
            yield from properties(item, root, depth + 1)
    elif isinstance(schema, dict) and depth < _DEEPEST:
        root = schema if root is None or "$defs" in schema else root
        for key in _BY_NAME:
            for name, inner in schema[key].items() if isinstance(schema.get(key), dict) else ():
                if key == "properties" and isinstance(name, str):
                    yield name, _resolved(inner, root)
                yield from properties(inner, root, depth + 1)
        for key in _NESTED:
            yield from properties(schema.get(key), root, depth + 1)


def bounds(rules: Rules) -> tuple[float | None, float | None]:
    low, high = (rules.get(key, rules.get("exclusive" + key.title())) for key in ("minimum", "maximum"))
    return low if type(low) in (int, float) else None, high if type(high) in (int, float) else None


def fits(value: Value, rules: Rules) -> bool:
    def limit(key: str) -> Any:
        return rules[key] if type(rules.get(key)) in (int, float) else None

    if isinstance(value, str):
        return (limit("minLength") or 0) <= len(value) <= (limit("maxLength") or len(value))
    low, high = bounds(rules)
    return (
        (low is None or value >= low)
        and (high is None or value <= high)
        and value not in (limit("exclusiveMinimum"), limit("exclusiveMaximum"))
        and not (limit("multipleOf") and value % limit("multipleOf"))
    )


def mask_schema(
    schema: Value, member: Callable[[Value], Value], other: Callable[[Value], Value], depth: int = 0
) -> Value:
    """Its structure stays. `member` masks what an enum lists, and `other` descriptions, defaults and the rest."""
    if isinstance(schema, list) and depth < _DEEPEST:
        return [mask_schema(item, member, other, depth + 1) for item in schema]
    if not isinstance(schema, dict) or depth >= _DEEPEST:
        return other(schema)
    masked: Rules = {}
    for key, value in schema.items():
        if key in _BY_NAME and isinstance(value, dict):
            masked[key] = {name: mask_schema(inner, member, other, depth + 1) for name, inner in value.items()}
        elif key in _LIMITS and isinstance(value, int | float):
            masked[key] = value
        elif key in _NESTED:
            masked[key] = mask_schema(value, member, other, depth + 1)
        elif key == "enum" and isinstance(value, list):
            masked[key] = [member(item) for item in value]
        elif key in ("const", "default"):
            masked[key] = member(value) if key == "const" else other(value)
        elif key == "required" and isinstance(value, list) and isinstance(schema.get("properties"), dict):
            masked[key] = [name for name in schema["properties"] if name in value]
        elif (
            (key == "type" and all(item in _TYPES for item in (value if isinstance(value, list) else [value])))
            or (key == "format" and value in _FORMATS)
            or (key == "$ref" and isinstance(value, str) and value.startswith(("#/$defs/", "#/definitions/")))
        ):
            masked[key] = value
        elif key in ("description", "title", "name"):
            masked[key] = other(value)
    return masked
