"""Reads and builds the trees that DuckDB's own parser makes of a query."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import duckdb

from ....schemas import Foreign

Node = dict[str, Foreign]
PAYLOADS = "payloads"


def parse(connection: duckdb.DuckDBPyConnection, query: str) -> Node | None:
    """None unless the query is one SELECT."""
    try:
        parsed = json.loads(connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0])
    except RecursionError:
        return None
    statements = parsed.get("statements", [])
    return statements[0]["node"] if len(statements) == 1 else None


def as_sql(connection: duckdb.DuckDBPyConnection, select: Node) -> str:
    tree = json.dumps({"error": False, "statements": [{"node": select}]})
    return str(connection.execute("SELECT json_deserialize_sql(?)", [tree]).fetchall()[0][0])


def nodes(tree: Foreign) -> Iterator[Node]:
    """The tree's own node and all those below it."""
    waiting = [tree]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value


def table_name(node: Node) -> str | None:
    return node["table_name"].lower() if node.get("type") == "BASE_TABLE" else None


def ctes_of(node: Node) -> list[Node]:
    """What its WITH clause defines. Each has its name as `key`."""
    return (node.get("cte_map") or {}).get("map") or []


def conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in conjuncts(child)]
    return [condition] if condition else []


def combined(word: str, conditions: list[Node]) -> Node | None:
    """The conditions with AND or OR between them."""
    if len(conditions) < 2:
        return conditions[0] if conditions else None
    return {"class": "CONJUNCTION", "type": f"CONJUNCTION_{word}", "children": conditions}


@dataclass(repr=False)
class Use:
    """One place where a query reads the view `payloads`."""

    table: Node
    select: Node
    """The innermost SELECT around it."""
    ctes: list[Node]
    """Those that it can see."""

    @property
    def alias(self) -> str:
        return str(self.table.get("alias") or self.table["table_name"])

    def joins(self) -> list[tuple[Node, str]] | None:
        """The joins above it, innermost first, each with the side that it is on. None if it is under anything else."""
        waiting: list[tuple[Node, list[tuple[Node, str]]]] = [(self.select["from_table"], [])]
        while waiting:
            node, above = waiting.pop()
            if node is self.table:
                return above
            if node["type"] == "JOIN":
                waiting += [(node[side], [(node, side), *above]) for side in ("left", "right")]
        return None


def uses(query: Node) -> Iterator[Use]:
    waiting: list[tuple[Foreign, Node, list[Node]]] = [(query, query, [])]
    while waiting:
        value, select, ctes = waiting.pop()
        if isinstance(value, list):
            waiting += [(item, select, ctes) for item in value]
        if not isinstance(value, dict) or value.get("show_type") == "DESCRIBE":
            continue
        if table_name(value) == PAYLOADS:
            if value.get("schema_name") or all(cte["key"].lower() != PAYLOADS for cte in ctes):
                yield Use(value, select, ctes)
            continue
        for cte in ctes_of(value):
            waiting.append((cte["value"], select, ctes))
            ctes = [*ctes, cte]
        select = value if value.get("type") == "SELECT_NODE" else select
        waiting += [(item, select, ctes) for key, item in value.items() if key != "cte_map"]
