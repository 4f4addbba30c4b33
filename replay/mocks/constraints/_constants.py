"""Works out the constant values of Python expressions from their syntax, following names to what they were given."""

import ast
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, product
from typing import TypeAlias

Value: TypeAlias = str | int | float

_MOST_VALUES = 500
_LONGEST_STRING = 20_000
_LARGEST_POWER = 1024
_ARITHMETIC: dict[type[ast.operator], Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.BitOr: operator.or_,
}
_FLAGS = {name: int(flag) for name, flag in re.RegexFlag.__members__.items() if name not in ("DEBUG", "T", "TEMPLATE")}
_COLLECTIONS = ("tuple", "list", "set", "frozenset", "sorted", "dedent")
_STRING_METHODS: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "strip": str.strip}


def last_name(node: ast.AST) -> str:
    """`compile` for both `compile` and `re.compile`."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


class Constants:
    """A name stands for everything that it is ever given, and a collection for its items.

    A function's variables are its own. Other names, and attributes, are shared by all modules, which spares following
    imports. That can find too much, but all of it is written in the code.
    """

    def __init__(self, trees: Iterable[ast.Module]) -> None:
        self._locals: dict[ast.AST, str] = {}
        self._given: defaultdict[str, list[ast.expr]] = defaultdict(list)
        self._known: dict[str, list[Value]] = {}
        for tree in trees:
            for node in ast.walk(tree):
                match node:
                    case ast.FunctionDef() | ast.AsyncFunctionDef():
                        self._enter(node)
                    case ast.Assign(targets=targets, value=value):
                        for target in targets:
                            self._bind(target, value)
                    case (
                        ast.AnnAssign(target=target, value=ast.expr() as value)
                        | ast.For(target=target, iter=value)
                        | ast.comprehension(target=target, iter=value)
                    ):
                        self._bind(target, value)
                    case ast.alias(name=name, asname=str(alias)):
                        self._given[alias].append(ast.Name(name))

    def _enter(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        """Gives the function's variables names of their own, and its parameters their defaults."""
        nodes = list(ast.walk(function))
        own = {node.arg for node in nodes if isinstance(node, ast.arg)}
        own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        own -= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        for node in nodes:
            if isinstance(node, ast.Name) and node.id in own:
                self._locals[node] = f"{node.id} in {id(function)}"
        signature = function.args
        by_position = zip(reversed(signature.posonlyargs + signature.args), reversed(signature.defaults), strict=False)
        for parameter, default in (*by_position, *zip(signature.kwonlyargs, signature.kw_defaults, strict=True)):
            if default:
                self._given[f"{parameter.arg} in {id(function)}"].append(default)

    def _key(self, node: ast.AST) -> str:
        return self._locals.get(node) or last_name(node)

    def _bind(self, target: ast.expr, value: ast.expr) -> None:
        match target, value:
            case ast.Tuple(elts=names), ast.Tuple(elts=items) if len(names) == len(items) and not _are_rows(items):
                for name, item in zip(names, items, strict=True):
                    self._bind(name, item)
            case ast.Tuple(), ast.Name():
                for given in list(self._given.get(self._key(value), ())):
                    if not isinstance(given, ast.Name):
                        self._bind(target, given)
            case ast.Tuple(), ast.Tuple(elts=rows) | ast.List(elts=rows) if _are_rows(rows):
                for row in rows:
                    self._bind(target, row)
            case ast.Tuple(elts=[key, item]), ast.Call(func=ast.Attribute(value=table_node, attr="items")):
                self._bind(key, table_node)
                self._bind(item, ast.Subscript(table_node, key))
            case _ if bound := self._key(target):
                self._given[bound].append(value)

    def is_collection(self, node: ast.expr) -> bool:
        """Whether the node is a list, tuple, set or dict that is written out, or a name for nothing else."""
        written = ast.Tuple | ast.List | ast.Set | ast.Dict
        return all(isinstance(given, written) for given in self._given.get(self._key(node), [node]))

    def strings(self, node: ast.AST) -> list[str]:
        return [value for value in self.values(node) if isinstance(value, str)]

    def integer(self, node: ast.AST) -> int | None:
        values = self.values(node)
        return values[0] if len(values) == 1 and isinstance(values[0], int) else None

    def values(self, node: ast.AST) -> list[Value]:
        values = islice(self._values(node), _MOST_VALUES)
        return list(dict.fromkeys(v for v in values if not isinstance(v, str) or len(v) <= _LONGEST_STRING))

    def _values(self, node: ast.AST) -> Iterator[Value]:
        match node:
            case ast.Constant(value=bytes(data)):
                yield data.decode("utf-8", "replace")
            case ast.Constant(value=str() | int() | float() as value) if not isinstance(value, bool):
                yield value
            case ast.Name(id=flag) | ast.Attribute(attr=flag) if flag in _FLAGS and self._is_flag(node):
                yield _FLAGS[flag]
            case ast.Name() | ast.Attribute():
                yield from self._named(self._key(node))
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                for item in items:
                    yield from self.values(item)
            case ast.Dict(keys=keys):
                for key in filter(None, keys):
                    yield from self.values(key)
            case ast.Subscript(value=table) | ast.Call(func=ast.Attribute(value=table, attr="values" | "get")):
                for given in self._given.get(self._key(table), [table]):
                    for item in given.values if isinstance(given, ast.Dict) else ():
                        if isinstance(item, ast.Constant):
                            yield from self.values(item)
            case ast.IfExp(body=first, orelse=second):
                yield from self.values(first) + self.values(second)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                yield from (-number for number in self.values(operand) if not isinstance(number, str))
            case ast.BinOp(left=left, op=operation, right=right):
                for pair in islice(product(self.values(left), self.values(right)), _MOST_VALUES):
                    yield from _calculated(operation, *pair)
            case ast.FormattedValue(value=inner, format_spec=None):
                yield from (str(value) for value in self.values(inner))
            case ast.JoinedStr(values=parts):
                yield from map("".join, product(*map(self.strings, parts)))
            case ast.Call():
                yield from self._returned(node)

    def _is_flag(self, node: ast.expr) -> bool:
        """`re.I` under any alias of the module, or an imported `IGNORECASE`, but not `Grade.A`."""
        if isinstance(node, ast.Attribute):
            owner = last_name(node.value)
            return not {owner, *map(last_name, self._given.get(owner, ()))}.isdisjoint(("re", "regex", "RegexFlag"))
        return len(name := last_name(node)) > 1 and name not in self._given

    def _named(self, name: str) -> list[Value]:
        if name not in self._known:
            # Empty for now, which ends a definition that refers to itself, such as `total = total + 1`.
            self._known[name] = []
            self._known[name] = self.values(ast.List(self._given.get(name, [])))
        return self._known[name]

    def _returned(self, call: ast.Call) -> Iterator[Value]:
        name = last_name(call.func)
        match call.func, call.args:
            case _, [argument] if name in _COLLECTIONS:
                yield from self.values(argument)
            case _, [argument] if name == "escape":
                yield from map(re.escape, self.strings(argument))
            case ast.Attribute(value=ast.Constant(value=str(glue)), attr="join"), [argument]:
                if items := self._joined_items(argument):
                    yield glue.join(items)
            case ast.Attribute(value=owner, attr="split"), ([] | [_]) as arguments:
                for separator in self.strings(arguments[0]) if arguments else [None]:
                    for text in self.strings(owner) if separator != "" else ():
                        yield from text.split(separator)
            case ast.Attribute(value=owner, attr="splitlines"), []:
                yield from (line for text in self.strings(owner) for line in text.splitlines())
            case ast.Attribute(value=owner), [] if name in _STRING_METHODS:
                yield from map(_STRING_METHODS[name], self.strings(owner))

    def _joined_items(self, node: ast.expr) -> list[str]:
        match node:
            case ast.GeneratorExp(elt=item) | ast.ListComp(elt=item):
                return self.strings(item)
            case ast.Call(func=ast.Name(id="map"), args=[function, items]):
                return self.strings(ast.Call(function, [items], []))
        return self.strings(node)


def _are_rows(items: list[ast.expr]) -> bool:
    return all(isinstance(item, ast.Tuple) for item in items)


def _calculated(operation: ast.operator, left: Value, right: Value) -> Iterator[Value]:
    if isinstance(left, str) or isinstance(right, str):
        if isinstance(operation, ast.Add) and isinstance(left, str) and isinstance(right, str):
            yield left + right
        return
    # The result of `9**9**9` would take hours.
    too_large = isinstance(operation, ast.Pow | ast.LShift) and abs(right) > _LARGEST_POWER
    if type(operation) in _ARITHMETIC and not too_large:
        with suppress(ArithmeticError, TypeError, ValueError):
            result = _ARITHMETIC[type(operation)](left, right)
            if isinstance(result, int | float) and abs(result) <= 2**_LARGEST_POWER:
                yield result
