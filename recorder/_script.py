"""Records a Python script that knows nothing of tracemask."""

import os
import runpy
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from ..schemas._errors import BadInput
from ._code import Entry
from ._runs import Labels, agent_step
from ._seam import cover_process


def run_script(script: Path, args: list[str], labels: Labels, started: Callable[[str], None] | None = None) -> None:
    """Run the script as `python SCRIPT ARGS` would, as one run. `started` gets the run's id."""
    if not script.is_file():
        raise BadInput(f"There is no script at {script}. Give the path of a Python file.")
    entry = Entry(Path(os.path.abspath(script)))
    sys.argv = [str(script), *args]
    sys.path.insert(0, str(entry.file.parent))
    with agent_step(script.stem, {"args": args}, labels, entry) as call, call.inside():
        if started:
            started(call.handler.run_id)
        cover_process(call.scope)
        earlier = set(threading.enumerate())
        runpy.run_path(str(entry.file), run_name="__main__")
        # Python would wait for these before it exits. Idle pool workers only stop then, so they are passed over.
        for thread in set(threading.enumerate()) - earlier:
            if not thread.daemon and not thread.name.startswith("ThreadPoolExecutor"):
                thread.join()
