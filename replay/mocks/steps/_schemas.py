"""JSON Schemas of tools and replies: what they name, what they allow, and their own mocks."""

import math
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

from ....schemas import Recording, Value
from ..names import CodeNames, is_field_name

Rules = dict[str, Value]
_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_FORMATS = ("date", "date-time", "time", "duration", "email", "uri", "uuid", "hostname", "ipv4", "ipv6", "binary")
_LIMITS = frozenset(
    """minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
    minProperties maxProperties strict nullable additionalProperties""".split()  # noqa: SIM905
)
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
_LARGEST_KEPT = 100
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


def widened(rules: Rules, literals: Container[Value]) -> Rules:
    """Without bounds that may come from the data, such as a balance. Each moves outward, to a power of ten."""
    wider = dict(rules)
    for key in _BOUNDS:
        bound: Value = rules.get(key)
        if type(bound) not in (int, float) or bound in literals or bound in range(-1, _LARGEST_KEPT + 1):
            continue
        del wider[key]
        if key != "multipleOf" and 1e-9 < abs(bound) < 1e30:
            outward = math.ceil if ("aximum" in key) == (bound > 0) else math.floor
            wider[key] = 10 ** outward(math.log10(abs(bound))) * (1 if bound > 0 else -1)
    return wider


@dataclass
class SchemaMasker:
    """A schema's structure stays."""

    name: Callable[[Value], Value]
    """Masks the name of a property."""
    member: Callable[[Value], Value]
    """Masks what an enum lists."""
    other: Callable[[Value], Value]
    """Masks descriptions, defaults and the rest."""
    names: CodeNames

    def mask(self, schema: Value, depth: int = 0) -> Value:
        if isinstance(schema, list) and depth < _DEEPEST:
            return [self.mask(item, depth + 1) for item in schema]
        if not isinstance(schema, dict) or depth >= _DEEPEST:
            return self.other(schema)
        masked: Rules = {}
        for key, value in widened(schema, self.names.literals).items():
            if key in _BY_NAME and isinstance(value, dict):
                shown = self.name if key == "properties" else self._definition
                masked[key] = {shown(name): self.mask(inner, depth + 1) for name, inner in value.items()}
            elif key in _LIMITS and isinstance(value, int | float):
                masked[key] = value
            elif key in _NESTED:
                masked[key] = self.mask(value, depth + 1)
            elif key == "enum" and isinstance(value, list):
                masked[key] = [self.member(item) for item in value]
            elif key in ("const", "default"):
                masked[key] = self.member(value) if key == "const" else self.other(value)
            elif key == "required" and isinstance(value, list) and isinstance(schema.get("properties"), dict):
                masked[key] = [self.name(name) for name in schema["properties"] if name in value]
            elif key == "$ref" and isinstance(value, str) and value.startswith(("#/$defs/", "#/definitions/")):
                _, section, name = value.split("/", 2)
                masked[key] = f"#/{section}/{self._definition(name)}"
            elif (key == "format" and value in _FORMATS) or (
                key == "type" and all(item in _TYPES for item in (value if isinstance(value, list) else [value]))
            ):
                masked[key] = value
            elif key in ("description", "title", "name"):
                masked[key] = self.other(value)
        return masked

    def _definition(self, name: Value) -> Value:
        return name if name in self.names.symbols else self.name(name)


def rules_of(schema: Value, names: CodeNames) -> dict[str, Rules]:
    """By property. Mocks that kept to the true bounds would give those away."""
    return {name: widened(rules, names.literals) for name, rules in properties(schema)}


def declared_tools(recording: Recording) -> list[dict[str, Value]]:
    """The tools that any model was offered, each once."""
    requests = [step.input for step in recording.steps if step.kind == "model" and isinstance(step.input, dict)]
    offered = [tool for request in requests if isinstance(tools := request.get("tools"), list) for tool in tools]
    return list({id(tool): tool for tool in offered if isinstance(tool, dict)}.values())


def learn_schemas(recording: Recording, names: CodeNames) -> None:
    """Add the names of the offered tools, and of the properties of their arguments and of replies."""
    tools = declared_tools(recording)
    names.tools.update(tool["name"] for tool in tools if isinstance(tool.get("name"), str) and tool["name"])
    requests = [step.input for step in recording.steps if step.kind == "model" and isinstance(step.input, dict)]
    schemas = [*(tool.get("parameters") for tool in tools), *(request.get("output_schema") for request in requests)]
    names.add_names([name for schema in schemas for name, _ in properties(schema) if is_field_name(name)])
