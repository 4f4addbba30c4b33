"""Gives the code the settings, the random numbers and the UUIDs that it had in the run."""

import contextlib
import os
import random
import uuid
from collections.abc import Iterable

from ....recorder.ambient import is_machines, restore_random
from ....schemas import Recording, Step, Value


def set_environment(outputs: Iterable[Value]) -> None:
    """From the outputs of settings steps."""
    for settings in outputs:
        for name, value in settings.items() if isinstance(settings, dict) else ():
            if is_machines(str(name)):
                continue
            if value is None:
                os.environ.pop(str(name), None)
            else:
                os.environ[str(name)] = str(value).replace("\0", "")


class Chance:
    """What the recording lacks is drawn from a fixed seed, so that two replays are alike."""

    def __init__(self, recording: Recording, root: Step, code_folder: str) -> None:
        self._states = None if recording.masked else root.meta.get("random")
        self._uuids = {step.step_id: iter(step.meta["uuids"]) for step in recording.steps if "uuids" in step.meta}
        self._code_folder = code_folder
        self._others = random.Random(0)
        random.seed(0)

    def reach(self, place: str) -> None:
        if self._states:
            restore_random(self._states, place)

    def new_uuid(self, step_id: str, file: str) -> bytes:
        if file.startswith(self._code_folder) and step_id in self._uuids:
            with contextlib.suppress(StopIteration, ValueError):  # A mock need not be a UUID.
                return uuid.UUID(str(next(self._uuids[step_id]))).bytes
        return self._others.randbytes(16)
