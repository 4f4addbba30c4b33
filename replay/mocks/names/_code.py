"""The names that the recorded code uses, which a twin may keep."""

import ast
import datetime as dt
import functools
import re
from collections.abc import Iterable, Iterator

from ....schemas import Instance, Recording, Value, recorded_sources
from ...wording import parse_sources
from ._neutral import is_field_name, is_neutral_name, words_of_name

_NO_TIME = 1_735_689_600_000_000
"""Stands for the start of an imported run that has no times."""
_BY_NAME = frozenset(
    """get pop setdefault getattr hasattr itemgetter attrgetter index groupby sort_values set_index drop dropna
    drop_duplicates duplicated merge pivot pivot_table select col column namedtuple add_argument option find findall
    findtext DictReader DictWriter""".split()  # noqa: SIM905
)
_BY_PATH = ("Path", "join", "joinpath", "open", "makedirs", "listdir", "with_name")
_OF_NAMES = re.compile(
    r"(?i)col(?:umn)?s?$|^cols?_|field|header|keys?$|required|^(?:left_|right_)?on$|^by$|alias|subset|sheet"
)
_SQL = re.compile(r"(?is)\s*(?:select\b.*\bfrom|insert\s+into|create\s+table|update\b.*\bset|with\b.*\bselect)\b")


def _trees(sources: dict[str, bytes]) -> list[ast.Module]:
    return parse_sources(source for path, source in sources.items() if path.endswith(".py") or "." not in path)


def _constants(node: ast.AST) -> Iterator[Value]:
    for inner in ast.walk(node):
        match inner:
            case ast.Constant(value=str() | int() | float() as value) if not isinstance(value, bool):
                yield value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                yield -number


def _in_template(text: str) -> list[str]:
    """The variables and attributes between the braces of Jinja, Django or Mustache."""
    tags = re.findall(r"\{[{%]([^{}]{1,500})[}%]\}", text)
    return [name for tag in tags for name in re.findall(r"[A-Za-z_]\w*", re.sub(r"(['\"]).*?\1", "", tag))]


def names_in(sources: Iterable[bytes]) -> set[str]:
    """All that could be the name of a column: strings, attributes, and the words of SQL."""
    found: set[str] = set()
    for node in (node for tree in parse_sources(sources) for node in ast.walk(tree)):
        name = node.value if isinstance(node, ast.Constant) else getattr(node, "attr", None)
        if isinstance(name, str):
            found.update(re.findall(r"\w+", name) if _SQL.match(name) else [name])
    return found


class CodeNames:
    def __init__(self, recording: Recording, sources: dict[str, bytes] | None = None) -> None:
        sources = self.sources = sources or recorded_sources(recording)
        self.lines = {path: source.decode("utf-8", "replace").split("\n") for path, source in sources.items()}
        self.trees = _trees(sources)
        self.started = dt.datetime.fromtimestamp((recording.run.started_at or _NO_TIME) / 1e6, dt.UTC).replace(
            tzinfo=None
        )
        self.mounts = {
            part for file in recording.mounts if file.name for part in (file.name, file.name.rpartition("/")[2])
        }
        self.tools = {step.name for step in recording.steps if step.kind in ("tool", "agent", "handoff") and step.name}
        """With `mounts`, the names that the skeleton shows."""
        self.tools.update(step.model for step in recording.steps if step.model)
        self.literals: set[Value] = {value for tree in self.trees for value in _constants(tree)}
        self.names: set[str] = set()
        """What the code or a schema uses as the name of a field."""
        self.added: set[str] = set()
        """The strings and attributes in the key holder's code as it is now, where a fix may name a column."""
        self.symbols: set[str] = set()
        """The code's variables, functions, classes, attributes and modules."""
        self.enums: dict[str, tuple[Value, ...]] = {}
        """Members, by the name of their class or of a field that holds one."""
        self.paths: set[str] = set()
        """The names of files and folders in the code."""
        self.options = {
            text for text in self.literals if isinstance(text, str) and re.fullmatch(r"--?[A-Za-z][\w-]*", text)
        }
        self._bound: dict[str, list[ast.expr]] = {}
        roots = ["", *(f"{root}/" for root in (recording.code.import_roots if recording.code else ()))]
        self._modules = {
            path.removeprefix(root).removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            for path in sources
            for root in roots
        }
        if sources:
            # `make_dataclass` gives its classes the module `types`.
            self._modules |= {"types"} if recording.code and recording.code.module else {"types", "__main__"}
        self._bases: dict[str, list[str]] = {}
        nodes = [node for tree in self.trees for node in ast.walk(tree)]
        for node in nodes:
            self._bind(node)
        self._tables = {id(table) for node in nodes for table in self._looked_up(node)}
        for node in nodes:
            self._read(node)
        for path in self.lines:
            self.names.update(() if path.endswith(".py") else _in_template("\n".join(self.lines[path])))
        self._loose: set[str] = set()
        self.add_names(list(self.names))

    @functools.cached_property
    def words(self) -> set[str]:
        """Those that the code's names are made of."""
        texts = (text for text in (*self.literals, *self.symbols) if isinstance(text, str) and " " not in text)
        return {word for text in texts for word in words_of_name(text)}

    def add_names(self, names: list[str]) -> None:
        self.names.update(names)
        # A header that misses the code's name by case or spacing is an ordinary bug, and must stay in sight.
        self._loose.update("".join(words_of_name(name)) for name in names if not re.search("[0-9]", name))

    def is_named(self, key: str) -> bool:
        return key in self.names or (len(key) < 80 and ("".join(words_of_name(key)) or "?") in self._loose)

    def keeps(self, key: str, *, heading: bool = False) -> bool:
        """Whether a key stays. Written with a capital, a neutral word can be a name, unless it is a `heading`."""
        if (self.names and self.is_named(key)) or (key in self.added and is_field_name(key)):
            return True
        return len(key) < 80 and (heading or not key.lstrip()[:1].isupper()) and is_neutral_name(key)

    def reads_as_heading(self, text: str) -> bool:
        return self.keeps(text, heading=True)

    def keeps_column(self, key: str) -> bool:
        """For what is surely a column's name, it is enough that the code spells it out in any way at all."""
        return self.reads_as_heading(key) or key in self.literals or key in self.added

    def keeps_class(self, module: str | None, name: str) -> bool:
        """A class that the code made under a name that it does not spell out may be named after the data."""
        last = name.rpartition(".")[2].partition("[")[0]
        return module not in self._modules or last in self.symbols or last in self.literals

    def fields_of(self, value: Instance) -> set[str]:
        """Those whose names stay. A table's header or a pydantic model's extra keys can become fields."""
        own = value.module in self._modules and not self._inherits(value.name.rpartition(".")[2])
        strict = own or (value.kind == "namedtuple" and bool(self.trees))
        return {name for name in value.fields if name in self.symbols or (not strict and is_field_name(str(name)))}

    def _inherits(self, name: str, depth: int = 0) -> bool:
        """Whether a class of the code may have fields from a library's."""
        return any(
            self._inherits(base, depth + 1) if base in self._bases and depth < 8 else base != "BaseModel"
            for base in self._bases.get(name, ())
        )

    def _bind(self, node: ast.AST) -> None:
        if isinstance(node, ast.ClassDef):
            self._bases[node.name] = [ast.unparse(base).rpartition(".")[2] for base in node.bases]
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                | ast.For(target=ast.Name(id=name), iter=value)
                | ast.comprehension(target=ast.Name(id=name), iter=value)
            ):
                self._bound.setdefault(name, []).append(value)
            case ast.ClassDef(name=name, bases=bases, body=body) if any("Enum" in ast.unparse(b) for b in bases):
                members = [(line.targets[0], line.value) for line in body if isinstance(line, ast.Assign)]
                by_name = any("StrEnum" in ast.unparse(base) for base in bases)
                self.enums[name] = tuple(
                    value.value if isinstance(value, ast.Constant) else ast.unparse(target).lower() if by_name else at
                    for at, (target, value) in enumerate(members, 1)
                )

    def _looked_up(self, node: ast.AST) -> list[ast.expr]:
        """The dicts that this node uses as tables of values, such as rates by diagnosis. Their keys name no fields."""
        match node:
            case (
                ast.Subscript(value=table, slice=key)
                | ast.Call(func=ast.Attribute(value=table, attr="get"), args=[key, *_])
                | ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[table])
            ) if not isinstance(key, ast.Constant):
                return self._bound.get(table.id, []) if isinstance(table, ast.Name) else [table]
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Dict(values=values) as table):
                constant = all(isinstance(value, ast.Constant) for value in values)
                return [table] if constant and not _OF_NAMES.search(name) else []
        return []

    def _strings(self, node: ast.AST, depth: int = 0) -> Iterator[str]:
        """The strings that an expression plainly is or lists."""
        match node:
            case ast.Constant(value=str(text)):
                yield text
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                for item in items:
                    yield from self._strings(item, depth)
            case ast.Name(id=name) if depth < 2:
                for value in self._bound.get(name, ()):
                    yield from self._strings(value, depth + 1)

    def _members(self, annotation: ast.AST, depth: int = 0) -> tuple[Value, ...]:
        for node in ast.walk(annotation):
            if isinstance(node, ast.Subscript) and ast.unparse(node.value).endswith("Literal"):
                return tuple(_constants(node.slice))
            if isinstance(node, ast.Name) and node.id in self.enums and node.id[0].isupper():
                return self.enums[node.id]
            if isinstance(node, ast.Name) and node.id in self._bound and depth < 2:
                return self._members(self._bound[node.id][0], depth + 1)
        return ()

    def _read_paths(self, node: ast.AST) -> None:
        parts: list[ast.expr] = []
        match node:
            case ast.BinOp(op=ast.Div(), right=part):
                parts = [part]
            case ast.Call(func=ast.Attribute(attr=called) | ast.Name(id=called), args=args) if called in _BY_PATH:
                parts = list(args[:1] if called == "open" else args)
            case ast.Constant(value=str(text)) if re.fullmatch(r"\S*/\S*|.+\.[a-z]\w{0,6}", text):
                parts = [node]
        self.paths.update(name for part in parts for text in self._strings(part) for name in text.split("/"))

    def _read(self, node: ast.AST) -> None:
        for attribute in ("id", "attr", "name", "arg", "module"):
            if isinstance(symbol := getattr(node, attribute, None), str):
                self.symbols.add(symbol)
        self._read_paths(node)
        named: list[ast.expr | None] = []
        match node:
            case ast.Subscript(value=value, slice=index) if not ast.unparse(value).endswith(("Literal", "Annotated")):
                named = [index]
            case ast.Dict(keys=keys) if id(node) not in self._tables:
                named = list(keys)
            case ast.MatchMapping(keys=patterns):
                named = list(patterns)
            case ast.Compare(left=ast.Constant() as left, ops=[ast.In() | ast.NotIn()]):
                named = [left]
            case ast.Call(func=ast.Attribute(attr=called) | ast.Name(id=called), args=args) if called in _BY_NAME:
                named = list(args[:1] if called in ("get", "pop", "setdefault") else args)
            case ast.keyword(arg=str(name), value=value) | ast.Assign(targets=[ast.Name(id=name)], value=value):
                named = [value] if _OF_NAMES.search(name) else []
                self.names.update([name] if isinstance(node, ast.keyword) else [])
            case ast.AnnAssign(target=ast.Name(id=name), annotation=hint) | ast.arg(arg=name, annotation=hint):
                self.names.add(name)
                if hint and (members := self._members(hint)):
                    self.enums[name] = members
            case ast.Attribute(attr=name):
                self.names.update([name] if name.islower() else [])
            case ast.Constant(value=str(text)) if _SQL.match(text):
                self.names.update(re.findall(r"[A-Za-z_]\w+", re.sub("'[^']*'", "", text)))
            case ast.Constant(value=str(text)):
                self.names.update(re.findall(r"\{([A-Za-z_]\w*)[}:!]", text), _in_template(text))
        for expression in filter(None, named):
            self.names.update(self._strings(expression))
