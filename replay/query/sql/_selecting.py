"""Works out, from skeletons alone, which runs' payloads a query selects.

For each use of `payloads`, it asks a wider question: the same joins and conditions, less those that need a payload.
There `payloads` has only its skeleton columns, so DuckDB's binder says which those are. The answer may have too many
runs and never too few. Nothing secret depends on it, since a run that is left out is not opened at all.
"""

import contextlib
import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator

import duckdb

from ....recorder.store import connect
from ._syntax import PAYLOADS, Node, Use, as_sql, combined, conjuncts, ctes_of, nodes, parse, table_name, uses

# Other table functions, such as `query_table`, can reach a view by its name in a string.
_PLAIN_TABLE_FUNCTIONS = re.compile(r"(?i)unnest|range|generate_series|json_each|json_tree|(?:duckdb|pragma)_\w+")
_KEEPS_ALL_ROWS_OF = {"LEFT": "left", "RIGHT": "right"}
_OTHER = {"left": "right", "right": "left"}


def selected_runs(
    connection: duckdb.DuckDBPyConnection, query: str, readable: Callable[[], Collection[str]]
) -> set[str] | None:
    """None for all. `readable` gives the runs that the reader may open, which only a LIMIT needs."""
    tree = parse(connection, query)
    if tree is None or any(map(_may_hide_a_use, nodes(tree))):
        return None
    found = list(uses(tree))
    selected: set[str] = set()
    for use in found:
        try:
            runs = _Probe(connection, tree, found, use).runs(readable)
        except (duckdb.Error, RecursionError):  # A condition that was left out may have guarded another.
            return None
        if runs is None:
            return None
        selected |= runs
    return selected


def _may_hide_a_use(node: Node) -> bool:
    if node.get("type") == "SHOW_REF":
        return node["show_type"] == "SUMMARY" and not node.get("query")
    is_function = node.get("type") == "TABLE_FUNCTION"
    return is_function and not _PLAIN_TABLE_FUNCTIONS.fullmatch(node["function"].get("function_name", ""))


class _Probe:
    """The question for one use. It is built from the table outwards, join by join."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, tree: Node, all_uses: list[Use], use: Use) -> None:
        self._connection, self._use = connection, use
        self._aliases = {other.alias.lower() for other in all_uses}
        self._plain_uses = [other.table for other in all_uses if _is_plain(other.table)]
        self._unsure_tables = {PAYLOADS}
        ctes = [cte for node in nodes(tree) for cte in ctes_of(node)]
        times_defined = Counter(cte["key"].lower() for cte in ctes)
        self._unsure_tables |= {name for name, times in times_defined.items() if times > 1}
        while unsure := {cte["key"].lower() for cte in ctes if not self._is_sure(cte)} - self._unsure_tables:
            self._unsure_tables |= unsure
        self._empty = parse(connection, "SELECT run_id") or {}
        self._source = use.table
        self._conditions: list[Node] = []
        self._is_exact = True
        """Whether nothing has been left out, so that the question has the same rows as the query."""

    def runs(self, readable: Callable[[], Collection[str]]) -> set[str] | None:
        select, joins = self._use.select, self._use.joins()
        if joins is None or select.get("sample") or not _is_plain(self._use.table):
            return None
        where = conjuncts(select.get("where_clause"))
        for join, side in joins:
            kind = join["join_type"] if join["ref_type"] in ("REGULAR", "CROSS") and not join.get("sample") else None
            self._is_exact &= kind == "INNER"
            if kind == "INNER":
                self._add_join(join, side, where)
            elif _KEEPS_ALL_ROWS_OF.get(kind or "") == side:
                continue  # The other side takes no row away.
            elif kind in _KEEPS_ALL_ROWS_OF and join is select["from_table"]:
                # A row that is left out here turns into nulls, which a condition on this side could then let through.
                other = join[_OTHER[side]]
                where = self._usable(other, where) if self._is_sure(other) else []
                self._add_join(join, side, where)
            else:
                where = []
                break
        self._add_conditions(where)
        conditions = self._usable(self._source, self._conditions)
        self._is_exact &= conditions == self._conditions
        if self._is_exact and (limit := self._limit()) is not None:
            with contextlib.suppress(duckdb.BinderException):
                return set(itertools.islice(filter(readable().__contains__, self._ask(conditions, limit[1])), limit[0]))
        if not conditions and self._source is self._use.table:
            return None
        return set(self._ask(conditions, [{"type": "DISTINCT_MODIFIER"}]))

    def _add_join(self, join: Node, side: str, where: list[Node]) -> None:
        other, on = join[_OTHER[side]], conjuncts(join.get("condition"))
        by_name = bool(join.get("using_columns"))
        joined = join | {side: self._source, "condition": None, "join_type": "INNER", "is_implicit": False}
        joined["ref_type"] = "REGULAR" if by_name else "CROSS"
        is_sure = self._is_sure(other)
        self._is_exact &= is_sure
        # With nothing to link the two sides, the question would pair every row with every other.
        if (
            (is_sure or any(other is table for table in self._plain_uses))
            and self._binds(joined, None)
            and (by_name or any(self._links(joined, condition) for condition in self._usable(joined, on + where)))
        ):
            self._source = joined
        else:
            self._is_exact = False
        self._add_conditions(on)

    def _links(self, join: Node, condition: Node) -> bool:
        return not (self._binds(join["left"], condition) or self._binds(join["right"], condition))

    def _add_conditions(self, conditions: list[Node]) -> None:
        usable = self._usable(self._source, conditions)
        self._is_exact &= usable == conditions
        self._conditions += usable

    def _usable(self, source: Node, conditions: list[Node]) -> list[Node]:
        return [wider for condition in conditions if (wider := self._widened(source, condition))]

    def _widened(self, source: Node, condition: Node) -> Node | None:
        """A condition on skeletons that holds wherever this one does."""
        if self._is_sure(condition) and self._binds(source, condition):
            return condition
        if condition["type"] == "CONJUNCTION_AND":
            return combined("AND", self._usable(source, condition["children"]))
        if condition["type"] == "CONJUNCTION_OR":
            branches = self._usable(source, condition["children"])
            return combined("OR", branches) if len(branches) == len(condition["children"]) else None
        return None

    def _is_sure(self, tree: Node) -> bool:
        """Whether it will mean the same when the query itself runs, given that it binds without the payloads."""
        for node in nodes(tree):
            # A table's alias stands for its whole row, also in `alias.function()`.
            row = (node.get("column_names") or [node.get("relation_name") or node.get("schema") or ""])[-1]
            if (
                table_name(node) in self._unsure_tables
                or row.lower() in self._aliases
                or node.get("sample")
                or node.get("class") == "POSITIONAL_REFERENCE"
                or node.get("type") == "RECURSIVE_CTE_NODE"
                or (node.get("class") == "STAR" and node["columns"])
                or node.get("function_name", "").lower() in _functions("stability = 'VOLATILE'")
            ):
                return False
        return True

    def _limit(self) -> tuple[int, list[Node]] | None:
        """The LIMIT and its ORDER BY, if each row of the source gives one of the result, ordered by plain columns."""
        select = self._use.select
        match select["modifiers"]:
            case [*order, {"type": "LIMIT_MODIFIER", "limit": {"literal": {"kind": "INTEGER", "text": rows}}} as limit]:
                pass
            case _:
                return None
        if limit.get("offset") or limit["limit_type"] != "ROW_COUNT" or not rows.isdecimal():
            return None
        if select["aggregate_handling"] != "STANDARD_HANDLING" or any(
            map(select.get, ("group_sets", "having", "qualify"))
        ):
            return None
        not_row_by_row = _functions("function_type IN ('aggregate', 'macro')") | {"unnest", "unlist"}
        for node in nodes(select["select_list"]):
            is_renamed = node.get("replace_list") or node.get("rename_list") or (node.get("columns") and node["alias"])
            if is_renamed or node.get("class") == "WINDOW" or node.get("function_name", "").lower() in not_row_by_row:
                return None
        aliases = {column.get("alias", "").lower() for column in select["select_list"]}
        for modifier in order:
            if modifier["type"] != "ORDER_MODIFIER" or not self._is_sure(modifier):
                return None
            for key in (item["expression"] for item in modifier["orders"]):
                if key["class"] != "COLUMN_REF" or key["column_names"][0].lower() in aliases:
                    return None
        return int(rows), order

    def _select(self, source: Node, condition: Node | None) -> Node:
        ctes = [cte for cte in self._use.ctes if cte["key"].lower() not in self._unsure_tables]
        return self._empty | {"cte_map": {"map": ctes}, "from_table": source, "where_clause": condition}

    def _binds(self, source: Node, condition: Node | None) -> bool:
        anything = {"class": "STAR", "type": "STAR", "columns": False}
        try:
            self._connection.sql(
                as_sql(self._connection, self._select(source, condition) | {"select_list": [anything]})
            )
        except (duckdb.BinderException, duckdb.CatalogException):
            return False
        return True

    def _ask(self, conditions: list[Node], modifiers: list[Node]) -> Iterator[str]:
        # With a name of its own, so that an ORDER BY cannot mean it.
        run_id = self._empty["select_list"][0] | {"column_names": [self._use.alias, "run_id"], "alias": "selected run"}
        select = self._select(self._source, combined("AND", conditions))
        result = self._connection.execute(
            as_sql(self._connection, select | {"select_list": [run_id], "modifiers": modifiers})
        )
        while rows := result.fetchmany(2048):
            yield from (row[0] for row in rows)


def _is_plain(table: Node) -> bool:
    return not (table.get("sample") or table.get("column_name_alias"))


@functools.cache
def _functions(condition: str) -> frozenset[str]:
    with connect() as connection:
        rows = connection.sql(f"SELECT function_name FROM duckdb_functions() WHERE {condition}").fetchall()
    return frozenset(name for (name,) in rows)
