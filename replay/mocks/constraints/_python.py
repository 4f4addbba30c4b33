"""Reads the literals of Python code, and what its calls and types say about values."""

# Lists of words read best as sentences.
# ruff: noqa: SIM905
import ast
import re
from contextlib import suppress
from datetime import datetime

from ...wording import template_of
from ._constants import Constants, last_name
from ._documents import names_a_pattern, read_string
from ._findings import Findings
from ._sql import is_sql, read_sql

# The functions of `re`, each with the position of its flags.
_RE_FUNCTIONS = {
    "compile": 1,
    "match": 2,
    "fullmatch": 2,
    "search": 2,
    "findall": 2,
    "finditer": 2,
    "split": 3,
    "sub": 4,
    "subn": 4,
}
_SEARCHING = frozenset(
    "startswith endswith split rsplit partition rpartition replace removeprefix removesuffix find rfind index "
    "rindex count starts_with ends_with strip_prefix strip_suffix split_exact splitn contains contains_any "
    "replace_all".split()
)
# Methods of pandas' and polars' `.str` whose argument is a regular expression, unless they are told otherwise.
_COLUMN_REGEX = frozenset(
    "contains match fullmatch extract extractall extract_all extract_groups findall count count_matches "
    "replace_all".split()
)
_OTHER_REGEX = ("RegexValidator", "Regexp", "regexp_match", "str_matches", "rlike")
_GLOBBING = ("glob", "rglob", "iglob", "fnmatch", "fnmatchcase")
_DATE_PARSING = ("strptime", "strftime", "to_datetime", "to_date", "to_time")
# Their strings are SQL, or near enough, even when they are only a condition.
_QUERYING = (
    "query",
    "eval",
    "execute",
    "executemany",
    "executescript",
    "sql",
    "text",
    "where",
    "filter",
    "CheckConstraint",
)
_INTEGER_BITS = {
    "SmallInteger": 16,
    "SmallIntegerField": 16,
    "Integer": 32,
    "IntegerField": 32,
    "BigInteger": 64,
    "BigIntegerField": 64,
}
_SIGNED_TYPE = re.compile("(Non)?(Positive|Negative)(?:Int|Float|(?:Small|Big)?IntegerField)")
_MOST_VALUES_OF_A_CONSTANT = 4
_REGEX_SYNTAX = re.compile(r"\\[dwsDWSb.$]|[\[^|]|\$$|[.)][*+?]")


def read_python(trees: list[ast.Module], found: Findings) -> None:
    constants = Constants(trees)
    for tree in trees:
        _Reader(tree, constants, found).read()


class _Reader:
    def __init__(self, tree: ast.Module, constants: Constants, found: Findings) -> None:
        self._nodes = list(ast.walk(tree))
        self._constants = constants
        self._found = found
        self._imported: dict[str, str] = {}
        for node in self._nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                self._imported |= {alias.asname or alias.name: module + alias.name for alias in node.names}

    def read(self) -> None:
        passed_over: set[ast.AST] = set()
        # A parent comes before its children.
        for node in self._nodes:
            match node:
                case (
                    ast.Expr(value=ast.Constant() as part) | ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as part)
                ):
                    # A docstring, or a number without its sign.
                    passed_over.add(part)
                case ast.JoinedStr(values=parts):
                    passed_over.update(parts)
            if node not in passed_over:
                with suppress(RecursionError, ValueError):
                    self._read(node)

    def _read(self, node: ast.AST) -> None:
        match node:
            case ast.Constant() | ast.UnaryOp():
                self._add_values(node)
            case ast.BinOp() | ast.JoinedStr():
                # With many possible values it is built from variables, and is no constant.
                if len(self._constants.values(node)) <= _MOST_VALUES_OF_A_CONSTANT:
                    self._add_values(node)
                self._read_assembled_sql(node)
            case ast.Name() | ast.Attribute():
                self._read_type(last_name(node))
            case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[right]):
                if not self._constants.is_collection(right):
                    self._add_fragments(left)
            case ast.Dict(keys=keys, values=values):
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant) and names_a_pattern(str(key.value)):
                        self._add_patterns(value)
            case ast.ClassDef(bases=bases, body=body) if any(
                last_name(base).endswith(("Enum", "Flag", "Choices")) for base in bases
            ):
                self._read_enum(body)
            case ast.Call():
                self._read_call(node)

    def _add_values(self, node: ast.AST) -> None:
        for value in self._constants.values(node):
            if isinstance(value, str):
                read_string(value, self._found)
            else:
                self._found.add_number(value)

    def _add_fragments(self, node: ast.AST) -> None:
        for text in self._constants.strings(node):
            self._found.add_fragment(text)

    def _add_patterns(self, node: ast.AST, flags: int = 0) -> None:
        sources = self._constants.strings(node)
        for source in sources:
            self._found.add_pattern(source, flags)
        if not sources and (pieces := template_of(node)):
            # Part of it is known only when the code runs, so it is no pattern to test with, but its fixed parts count.
            partial = Findings()
            partial.add_pattern("(?:.*)".join(pieces), flags)
            self._found.fragments |= partial.fragments

    def _read_assembled_sql(self, node: ast.AST) -> None:
        if (pieces := template_of(node)) and is_sql(statement := "%".join(pieces)):
            read_sql(statement, self._found)

    def _read_type(self, name: str) -> None:
        self._found.add_sized_integer(name)
        if name in _INTEGER_BITS:
            self._found.add_integer_range(_INTEGER_BITS[name])
        elif signed := _SIGNED_TYPE.fullmatch(name):
            self._found.add_number(0)
            if not signed[1] and name.endswith("Int"):
                self._found.add_number(1 if signed[2] == "Positive" else -1)

    def _read_enum(self, body: list[ast.stmt]) -> None:
        """Members are looked up by name too, and `auto()` in a StrEnum gives the name in lower case."""
        for statement in body:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if not name.startswith("_"):
                    self._found.add_text(name)
                    if isinstance(value, ast.Call) and last_name(value.func) == "auto":
                        self._found.add_text(name.lower())

    def _read_call(self, call: ast.Call) -> None:
        name = last_name(call.func)
        keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        if name in ("split", "splitlines", "lower", "upper", "strip"):
            self._add_values(call)
        if not self._read_regex_call(call, keywords):
            self._read_strings(name, call, keywords)
        self._read_bounds(name, call, keywords)
        if name == "dict":
            for key in keywords:
                self._found.add_text(key)
        elif name.endswith("Enum") and len(call.args) == 2:
            for names in self._constants.strings(call.args[1]):
                for member in names.replace(",", " ").split():
                    self._found.add_text(member)

    def _read_regex_call(self, call: ast.Call, keywords: dict[str, ast.expr]) -> bool:
        """Whether the call takes a regular expression, which is then added."""
        name, flags = last_name(call.func), keywords.get("flags")
        owner = last_name(call.func.value) if isinstance(call.func, ast.Attribute) else ""
        full_name = f"{self._imported.get(owner, owner)}.{name}" if owner else self._imported.get(name, name)
        module, _, function = full_name.rpartition(".")
        sources = [value for key, value in keywords.items() if names_a_pattern(key) and not _is_switch(value)]
        first = call.args[:1] or [keywords[key] for key in ("pat", "to_replace") if key in keywords]
        if module in ("re", "regex") and function in _RE_FUNCTIONS:
            sources += first
            flags = flags or next(iter(call.args[_RE_FUNCTIONS[function] :]), None)
        elif _is_switch(keywords.get("regex"), False) or _is_switch(keywords.get("literal"), True) or name in _GLOBBING:
            return False
        elif (
            name in _OTHER_REGEX
            or _is_switch(keywords.get("regex"), True)
            or (owner == "str" and name in _COLUMN_REGEX)
        ):
            sources += first
        elif owner == "str" and name in ("replace", "split"):
            # A regular expression in one of pandas and polars, and plain text in the other.
            sources += [node for node in first if any(map(_REGEX_SYNTAX.search, self._constants.strings(node)))]
        bits = (self._constants.integer(flags) or 0) if flags else 0
        for source in sources:
            self._add_patterns(source, bits | (re.IGNORECASE if _is_switch(keywords.get("case"), False) else 0))
        return bool(sources)

    def _read_strings(self, name: str, call: ast.Call, keywords: dict[str, ast.expr]) -> None:
        if name in _SEARCHING:
            named = [keywords[key] for key in ("pat", "pattern", "sep", "by", "prefix", "suffix") if key in keywords]
            for node in call.args[:1] + named:
                self._add_fragments(node)
                # The fixed start of `startswith(f"INV-{year}")`.
                for piece in template_of(node) or ():
                    self._found.add_fragment(piece)
        for key, value in keywords.items():
            # Django's lookups, such as `email__endswith`.
            if re.search("__i?(?:contains|startswith|endswith)$", key):
                self._add_fragments(value)
        for node in [*call.args, *keywords.values()]:
            if name in _GLOBBING:
                for text in self._constants.strings(node):
                    self._found.add_glob(text)
            elif name in ("like", "ilike", "not_like", "not_ilike"):
                for text in self._constants.strings(node):
                    self._found.add_like(text)
            elif name in _DATE_PARSING or node is keywords.get("date_format"):
                for text in self._constants.strings(node):
                    if "%" in text:
                        self._found.add_date_format(text)
        if name in _QUERYING and call.args:
            for text in self._constants.strings(call.args[0]):
                read_sql(text, self._found)

    def _read_bounds(self, name: str, call: ast.Call, keywords: dict[str, ast.expr]) -> None:
        def integers(*names: str) -> list[int]:
            """The leading parameters, given by position or by name, for as long as they are constant integers."""
            values = []
            for at, parameter in enumerate(names):
                node = call.args[at] if at < len(call.args) else keywords.get(parameter)
                if node is None or (value := self._constants.integer(node)) is None:
                    break
                values.append(value)
            return values

        if name in ("date", "datetime", "Timestamp"):
            parts = integers("year", "month", "day", "hour", "minute", "second", "microsecond")
            if len(parts) >= 3:
                year, month, day, hour, minute, second, microsecond = (*parts, 0, 0, 0, 0)[:7]
                with suppress(ValueError, OverflowError):
                    self._found.moments.add(datetime(year, month, day, hour, minute, second, microsecond))
        elif name in ("Numeric", "NUMERIC", "DECIMAL", "decimal128") or (name == "Decimal" and len(call.args) != 1):
            if sizes := integers("precision", "scale"):
                self._found.add_decimal_range(*(*sizes, 0)[:2])
        elif "max_digits" in keywords and (digits := self._constants.integer(keywords["max_digits"])):
            places = self._constants.integer(keywords["decimal_places"]) if "decimal_places" in keywords else 0
            self._found.add_decimal_range(digits, places or 0)


def _is_switch(node: ast.expr | None, setting: bool | None = None) -> bool:
    """Whether the node is True or False, and if `setting` is given, that one."""
    return isinstance(node, ast.Constant) and isinstance(node.value, bool) and setting in (None, node.value)
