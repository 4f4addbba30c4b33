"""The names that a twin may keep: ours, and those that the recorded code uses."""

import ast
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from ...schemas import Instance, Recording, Value, unpack
from ..wording import parse_sources

_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\x00-\x7f]+")
_NUMBERED = re.compile(r"(?i)(?:address|addr|line|street|phone|name|field|col|column|value|arg|sheet)[ _]?[0-9]")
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
_FIELD = re.compile(r"-[A-Za-z]|(?=.{1,64}$)[a-z_$][A-Za-z_-]*(?:[0-9][A-Za-z_-]*){0,3}")
# Words that are also names. With a capital they are replaced.
_ALSO_NAMES = frozenset(
    """will may page price read case long short good best little small early day days march key keys hope chance bill
    mark story service field fields root low fine free rule means banks major lead reading mobile""".split()  # noqa: SIM905
)
# As a key, such a name is more likely a person's than a field's.
_PERSON = re.compile(r"An|Best|Do|Early|Fields|Good|Hope|Lang|Little|Long|Short|So|(?:Will|May|Hope) [A-Z][a-z]+")


def _inflected(word: str) -> Iterator[str]:
    stem = word[:-1] if word.endswith("e") else word
    yield from (word, stem + "ed", stem + "ing", word + "ing")
    if word[-1] == "y" and word[-2] not in "aeiou":
        yield from (word[:-1] + "ies", word[:-1] + "ied")
    else:
        yield word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
    if len(word) > 2 and word[-1] in "bglmnprt" and word[-2] in "aeiou" and word[-3] not in "aeiou":
        yield from (word + word[-1] + "ed", word + word[-1] + "ing")
    if word.endswith(("al", "ate", "ete", "ct", "ar")):
        yield word + "ly"


@functools.cache
def _lists() -> tuple[frozenset[str], frozenset[str]]:
    text = re.sub("#.*", "", Path(__file__).with_name("neutral.txt").read_text())
    plain, stems, fields = (section.split() for section in re.split(r"\[\w+\]", text)[1:])
    # Endings that happen to spell a surname, or say something about a person.
    neutral = frozenset([*plain, *(form for stem in stems for form in _inflected(stem))])
    neutral -= {"fielding", "disabled", "stocking", "flowers", "waits", "downing", "harding"}
    return neutral, neutral | {*fields, *(field + "s" for field in fields)}


def is_neutral(word: str) -> bool:
    lower = word.lower().replace("’", "'")
    return lower in _lists()[0] and (lower == word or lower not in _ALSO_NAMES)


@functools.lru_cache(maxsize=4096)
def words_of_name(name: str) -> tuple[str, ...]:
    return tuple(part.lower() for part in _PARTS.findall(name))


@functools.lru_cache(maxsize=4096)
def is_neutral_name(name: str) -> bool:
    name = name.strip().lstrip("\ufeff").replace("\xa0", " ")
    words = words_of_name(name)
    if name.lower() in ("will", "may") or len(words) > 6 or _PERSON.fullmatch(name):
        return False
    return bool(_NUMBERED.fullmatch(name)) or all(word in _lists()[1] for word in words)


def is_field_name(name: str) -> bool:
    """Whether a programmer would write it so. A schema or class that is built from data has names and ids instead."""
    return bool(_FIELD.fullmatch(name))


def recorded_sources(recording: Recording) -> dict[str, bytes]:
    """The code as it was when the run was recorded. Today's code could ask for any value by naming it."""
    file = next((file for file in reversed(recording.files) if file.role == "code" and file.chunks), None)
    return dict(unpack(file.read())) if file else {}


def _trees(sources: dict[str, bytes]) -> list[ast.Module]:
    return parse_sources(source for path, source in sources.items() if path.endswith(".py") or "." not in path)


def _constants(node: ast.AST) -> Iterator[Value]:
    for inner in ast.walk(node):
        match inner:
            case ast.Constant(value=str() | int() | float() as value) if not isinstance(value, bool):
                yield value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                yield -number


def stored_literals(recording: Recording) -> set[Value]:
    """Every string and number that is written in the recorded code."""
    return {value for tree in _trees(recorded_sources(recording)) for value in _constants(tree)}


class Vocabulary:
    def __init__(self, recording: Recording) -> None:
        sources = recorded_sources(recording)
        self.lines = {path: source.decode("utf-8", "replace").split("\n") for path, source in sources.items()}
        self.trees = _trees(sources)
        self.literals: set[Value] = {value for tree in self.trees for value in _constants(tree)}
        self.names: set[str] = set()
        """What the code or a schema uses as the name of a field."""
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
        for node in nodes:
            self._read(node)
        self._loose: set[str] = set()
        self.add_names(list(self.names))

    def add_names(self, names: list[str]) -> None:
        self.names.update(names)
        # A header that misses the code's name by case or spacing is an ordinary bug, and must stay in sight.
        self._loose.update("".join(words_of_name(name)) for name in names if not re.search("[0-9]", name))

    def is_named(self, key: str) -> bool:
        return key in self.names or (len(key) < 80 and ("".join(words_of_name(key)) or "?") in self._loose)

    def keeps(self, key: str) -> bool:
        return (len(key) < 80 and is_neutral_name(key)) or (bool(self.names) and self.is_named(key))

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
            case ast.Dict(keys=keys):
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
                self.names.update(re.findall(r"\{([A-Za-z_]\w*)[}:!]", text))
        for expression in filter(None, named):
            self.names.update(self._strings(expression))
