"""A live run: the handler that records its steps, files and labels."""

# mypy: implicit-reexport
from ._code import Entry
from ._recorder import Recorder
from ._spans import SCOPE, span_attributes, span_name
from ._starting import Labels, agent_step, is_replay_process, replay_instead
from ._switches import is_disabled
from ._transfers import add_artifact, gate_upload, mount_one
from ._workers import Ticket, share_run, working_for
