"""Chooses the files that replayed code may read: the recorded modules and what they import, never a whole folder."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ...schemas import Code, Recording, recorded_sources, safe_path
from ..wording import parse_sources


@dataclass(repr=False)
class CodeFiles:
    code: Code
    files: dict[str, bytes]
    """By recorded path."""
    changed: list[str]
    """The recorded files that differ now."""
    libraries: dict[str, bytes] = field(default_factory=dict)
    """Modules from folders on the import path that are neither the code's nor the interpreter's."""

    @property
    def python(self) -> list[bytes]:
        return [data for name, data in self.files.items() if name.endswith(".py")]

    @property
    def imports(self) -> list[str]:
        """The modules that the code imports by their full names."""
        nodes = [node for tree in parse_sources(self.python) for node in ast.walk(tree)]
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
        return list(dict.fromkeys(names))

    def as_recorded(self, stored: dict[str, bytes]) -> "CodeFiles | None":
        """The files that the run loaded, from the store or from here. None if one of them is in neither."""
        files = {}
        for name, sha256 in self.code.sources.items():
            copies = [data for data in (stored.get(name), self.files.get(name)) if data is not None]
            if (data := next((data for data in copies if hashlib.sha256(data).hexdigest() == sha256), None)) is None:
                return None
            files[str(safe_path(name))] = data
        return CodeFiles(self.code, files, [], self.libraries)


def stored_code(recording: Recording) -> CodeFiles | None:
    """The recorded code with nothing from a folder. None if the store lacks part of it."""
    return CodeFiles(recording.code, {}, []).as_recorded(recorded_sources(recording)) if recording.code else None


def find_code(code: Code, folder: Path) -> CodeFiles | None:
    """The code as it is in `folder`: where the run was started, or a folder below that. None if it is not there."""
    parts = safe_path(code.file).parts
    skipped = next((n for n in range(len(parts)) if folder.joinpath(*parts[n:]).is_file()), None)
    if skipped is None or not code.file.endswith(".py"):
        return None
    prefix = PurePosixPath(*parts[:skipped])

    def read(name: PurePosixPath) -> bytes | None:
        path = folder / name.relative_to(prefix) if name.is_relative_to(prefix) else None
        return path.read_bytes() if path and path.is_file() else None

    files: dict[str, bytes] = {}
    changed = []
    for name in dict.fromkeys([code.file, *code.sources]):
        data = read(safe_path(name))
        same = data is not None and hashlib.sha256(data).hexdigest() == code.sources.get(name)
        # A bundle could name any file. One that is not Python is only taken when the bundle already knows its content.
        if data is not None and (same or name.endswith(".py") or _is_named(name, files)):
            files[name] = data
        is_deleted = data is None and name.endswith(".py") and safe_path(name).is_relative_to(prefix)
        if is_deleted or (data is not None and not same):
            changed.append(name)
    roots = [safe_path(root) for root in code.import_roots] or [PurePosixPath(code.file).parent]
    staged = CodeFiles(code, files, changed)
    waiting = [(PurePosixPath(name), data) for name, data in files.items() if name.endswith(".py")]
    others = _other_import_roots(folder)
    while waiting:
        importer, source = waiting.pop()
        for module, relative in _imported(importer, source):
            for path in [module] if relative else [root / module for root in roots]:
                if str(path) not in files and (data := read(path)) is not None:
                    files[str(path)] = data
                    waiting.append((path, data))
            for root in others:
                if str(module) not in staged.libraries and (root / module).is_file():
                    staged.libraries[str(module)] = (root / module).read_bytes()
                    waiting.append((module, staged.libraries[str(module)]))
    return staged


def _is_named(name: str, files: dict[str, bytes]) -> bool:
    base = PurePosixPath(name).name
    return not base.startswith(".") and any(base.encode() in data for data in files.values())


def _other_import_roots(folder: Path) -> list[Path]:
    prefixes = [Path(prefix) for prefix in (sys.prefix, sys.base_prefix)]
    paths = [Path(path).absolute() for path in sys.path[1:] if path]
    return [
        p
        for p in paths
        if p.is_dir() and p != folder and not any(map(p.is_relative_to, prefixes)) and "-packages" not in p.name
    ]


def _imported(importer: PurePosixPath, source: bytes) -> Iterator[tuple[PurePosixPath, bool]]:
    """The files that a module's import statements could mean, and whether each is relative to the importer."""
    for node in (node for tree in parse_sources([source]) for node in ast.walk(tree)):
        start, names = PurePosixPath(), []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(importer.parents):
            start = importer.parents[node.level - 1] if node.level else start
            names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        for name in names:
            path, relative = start, bool(getattr(node, "level", 0))
            for part in filter(None, name.split(".")):
                path /= part
                yield path.with_name(f"{part}.py"), relative
                yield path / "__init__.py", relative
