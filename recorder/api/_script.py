"""Records a Python script that knows nothing of tracemask."""

import os
import sys
import threading
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from ...schemas import BadInput
from ..integrations import install
from ..outside import recorded_stdin
from ..run import Entry, Labels, agent_step
from ..seam import cover_process, wait_as_at_exit


def run_script(script: Path, args: list[str], labels: Labels, started: Callable[[str], None] | None = None) -> None:
    """Run the script as `python SCRIPT ARGS` would, as one run. `started` gets the run's id."""
    if not script.is_file():
        raise BadInput(f"There is no script at {script}. Give the path of a Python file.")
    entry = Entry(Path(os.path.abspath(script)))
    sys.argv = [str(script), *args]
    sys.path.insert(0, str(entry.file.parent))
    install()
    with agent_step(script.stem, {"args": args}, labels, entry) as call, call.inside():
        if started:
            started(call.handler.run_id)
        cover_process(call.scope)
        earlier = set(threading.enumerate())
        with recorded_stdin():
            run_as_main(entry.file)
            wait_as_at_exit(earlier)


def run_as_main(file: Path) -> None:
    # Not runpy: it takes the module away again, while the script's threads and classes still need it.
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(file)
    exec(SourceFileLoader("__main__", str(file)).source_to_code(file.read_bytes(), str(file)), vars(module))
