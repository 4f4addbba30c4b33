"""A live run: the handler that records its steps, files and labels."""

# mypy: implicit-reexport
from ._code import Entry
from ._gates import (
    above_lowest,
    add_artifact,
    expires_at,
    export_live,
    gate_upload,
    join_session,
    mount_one,
    mounts,
    refuse,
)
from ._recorder import Recorder
from ._saved_state import continue_from, keep, latest_kept, reopen
from ._spans import SCOPE, span_attributes, span_name
from ._starting import Labels, agent_step, is_replay_process, replay_instead
