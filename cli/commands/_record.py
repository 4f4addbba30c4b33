import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from ..arguments import ManifestOption, command
from ..terminal import say


@command("Record", context_settings={"allow_interspersed_args": False})
def record(
    script: Annotated[Path, typer.Argument(metavar="SCRIPT", help="A Python file. It needs no change.")],
    args: Annotated[list[str] | None, typer.Argument(metavar="[ARGS]...", help="Passed to the script.")] = None,
    manifest: ManifestOption = None,
    tier: Annotated[
        str | None, typer.Option(metavar="TIER", help="The run's least tier. With no label at all, the top one.")
    ] = None,
) -> None:
    """Record a Python script, with no change to it. It becomes one run, and the exit status is the script's.

    Put these options before SCRIPT: all that follows it is the script's.

      tracemask record --manifest manifest.toml report.py --month 3
    """
    from ...recorder.api import run_script
    from ...recorder.run import Labels
    from ...schemas import TracemaskError

    started: list[str] = []
    try:
        run_script(script, args or [], Labels(manifest, tier), started.append)
    except TracemaskError:
        raise
    except Exception as error:
        if not started:
            raise
        # The script's own failure, shown as Python would show it.
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals.get("__name__") != "__main__":
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        sys.exit(1)
    finally:
        if started:
            say(f"Recorded run {started[0][:8]}. See it with `tracemask show {started[0][:8]}`.", "dim", stderr=True)
