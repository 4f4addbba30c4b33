"""Notes what code reads without making a call: settings, the time zone and randomness."""

# mypy: implicit-reexport
from ._environment import is_machines
from ._notes import AmbientNotes, watch_process
from ._random import end_of, restore_random, start_of
from ._watching import CLIENT_SETTINGS
