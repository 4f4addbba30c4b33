"""Replays stored runs and makes their twins, by joining the reader, the search and the engine."""

# mypy: implicit-reexport
from ._batches import Outcome, each_run
from ._replays import audited_replay, make_twin, recording_to_replay, replay, replay_bundle, replay_run
