"""The names of the files that a run made, masked as they are inside its values."""

import re

from ....schemas import Recording
from ..names import CodeNames
from ..values import EXTENSIONS, Pen

_FOLDERS = ("workspace", "outputs")


class Paths:
    def __init__(self, recording: Recording, names: CodeNames, pen: Pen) -> None:
        self._pen, self._named, known = pen, names.paths, pen.known
        self._mounts = names.mounts
        root = recording.steps[0].input if recording.steps else None
        args = root.get("args") if isinstance(root, dict) else None
        self._args = [arg for arg in args if isinstance(arg, str)] if isinstance(args, list | tuple) else []
        known.folders.update(_FOLDERS)
        for file in recording.files:
            given = (place for place in file.meta.get("beside_code", ()) if any(place in arg for arg in self._args))
            known.mocks.update({place: pen.value(place, keyed=True) for place in given if place not in self._mounts})
            if file.role in ("artifact", "change") and file.path:
                for part in file.path.split("/")[1:]:
                    if part in self._named:
                        # The code will open it by this name.
                        known.folders.add(part)
                        known.mocks.update({part: part} if part.rpartition(".")[2] in EXTENSIONS else {})
                    else:
                        known.files.update([part, *re.split(r"[ .]", part)])

    def made(self, path: str) -> str:
        pen, kept = self._pen, self._pen.known.folders
        return "/".join(part if part in kept else pen.prose(part, pen.ids.word, keyed=True) for part in path.split("/"))

    def beside_code(self, path: str) -> list[str]:
        """Where a script will look for its input: by the name in its code, or by the mock in its arguments."""
        named = all(part in self._named or part in self._mounts for part in path.split("/"))
        given = any(part in arg for arg in self._args for part in path.split("/"))
        paths = [path] * named + [self._pen.value(path, keyed=True)] * (given or not named)
        return list(dict.fromkeys(paths))
