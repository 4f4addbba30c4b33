"""The names of the files that a run made, masked as they are inside its values."""

import re

from ...schemas import Recording
from ._forms import EXTENSIONS
from ._pen import Pen, Shared

_FOLDERS = ("workspace", "outputs")


class Paths:
    def __init__(self, recording: Recording, shared: Shared) -> None:
        self._shared, self._named = shared, shared.survey.vocabulary.paths
        root = recording.steps[0].input if recording.steps else None
        args = root.get("args") if isinstance(root, dict) else None
        self._args = [arg for arg in args if isinstance(arg, str)] if isinstance(args, list | tuple) else []
        shared.folders.update(_FOLDERS)
        for file in recording.files:
            if file.role in ("artifact", "change") and file.path:
                for part in file.path.split("/")[1:]:
                    if part in self._named:
                        # The code will open it by this name.
                        (shared.names if part.rpartition(".")[2] in EXTENSIONS else shared.folders).add(part)
                    else:
                        shared.files.update([part, *re.split(r"[ .]", part)])

    def made(self, path: str, pen: Pen) -> str:
        kept = self._shared.folders
        return "/".join(part if part in kept else pen.prose(part, pen.ids.word, keyed=True) for part in path.split("/"))

    def beside_code(self, path: str, pen: Pen) -> list[str]:
        """Where a script will look for its input: by the name in its code, or by the mock in its arguments."""
        named = all(part in self._named or part in self._shared.names for part in path.split("/"))
        given = any(part in arg for arg in self._args for part in path.split("/"))
        paths = [path] * named + [pen.value(path, keyed=True)] * (given or not named)
        return list(dict.fromkeys(paths))
