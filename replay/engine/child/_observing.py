"""Watches which values the user's code handles and compares, to tell the search where to look.

It only guides. A verdict always comes from the code as it is, unwatched.
"""

import ast
import builtins
import datetime as dt
import itertools
from collections import Counter
from decimal import Decimal
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from ._report import Report

_SCALARS = frozenset({str, int, float, bool, Decimal, dt.date, dt.datetime})
_COMPARED = _SCALARS - {bool}
_LISTS = frozenset({tuple, list, set, frozenset, dict})
_OPERATORS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn)
_PER_SITE = 200
_MOST_MEMBERS = 30
_MOST_VALUES = 100_000
_VALUE, _OPERAND = "_tracemask_value", "_tracemask_operand"


def _is_text(value: object) -> bool:
    return type(value) is str


def _call(name: str, *args: Any) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), [a if isinstance(a, ast.expr) else ast.Constant(a) for a in args], [])


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str, values: bool) -> None:
        self._file, self._values, self._sites = file, values, itertools.count()

    def generic_visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.pattern):
            return node
        # Annotations are read as text, and `super()` is only recognised as it is written.
        kept = {name: getattr(node, name) for name in ("annotation", "returns") if getattr(node, name, None)}
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            kept["func"] = node.func
        for name in kept:
            setattr(node, name, None)
        super().generic_visit(node)
        for name, child in kept.items():
            setattr(node, name, child)
        if isinstance(node, ast.Compare) and all(isinstance(op, _OPERATORS) for op in node.ops):
            site = f"{self._file}:{node.lineno}#{next(self._sites)}"
            node.left = _call(_OPERAND, site, None, node.left)
            pairs = zip(node.ops, node.comparators, strict=True)
            node.comparators = [_call(_OPERAND, site, type(op).__name__, right) for op, right in pairs]
        reads = isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Load)
        if self._values and (reads or isinstance(node, ast.Call)):
            return ast.copy_location(_call(_VALUE, node), node)
        return node


class Observer:
    def __init__(self, code_folder: Path, what: str, report: Report) -> None:
        self._report, self._folder, self._with_values = report, str(code_folder), what == "values"
        self._values: dict[Any, None] = {}
        self._comparisons: list[list[Any]] = []
        self._seen: Counter[str] = Counter()
        self._left: dict[str, Any] = {}
        vars(builtins).update({_VALUE: self._value, _OPERAND: self._operand})
        original = SourceFileLoader.source_to_code

        def source_to_code(loader: SourceFileLoader, data: Any, path: Any, *args: Any, **options: Any) -> Any:
            return original(loader, self.rewrite(data, str(path)), path, *args, **options)

        SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment,method-assign]
        report.before_stop.append(self.flush)

    def rewrite(self, source: Any, path: str) -> Any:
        if not path.startswith(self._folder):
            return source
        rewriter = _Rewriter(path.removeprefix(f"{self._folder}/"), self._with_values)
        return ast.fix_missing_locations(rewriter.visit(ast.parse(source)))

    def _value(self, value: Any) -> Any:
        if type(value) in _SCALARS and (type(value) is not str or len(value) < 20_000):
            # Moved to the end, so that the order says what was handled last.
            self._values.pop(value, None)
            self._values[value] = None
        return value

    def _operand(self, site: str, operator: str | None, value: Any) -> Any:
        left, self._left[site] = self._left.get(site), value
        right = value
        if operator in ("In", "NotIn"):
            # Being one of a few words is being equal to one of them.
            few = sorted(filter(_is_text, value)) if type(value) in _LISTS and len(value) <= _MOST_MEMBERS else []
            operator, right = "Eq", (left if _is_text(left) and left in few else few[0]) if few else None
        if operator and type(right) in _COMPARED and type(left) in _COMPARED:
            self._seen[site] += 1
            if self._seen[site] <= _PER_SITE:
                self._comparisons.append([site, self._seen[site], operator, left, right])
        return value

    def flush(self) -> None:
        """Called whenever a step begins or ends."""
        values, comparisons = self._values, self._comparisons
        self._values, self._comparisons, self._seen = {}, [], Counter()
        if values or comparisons:
            self._report.send("observed", values=list(values)[-_MOST_VALUES:], comparisons=comparisons)
