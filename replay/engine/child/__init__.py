"""What runs inside the sandbox."""

# mypy: implicit-reexport
from ._arguments import ANSWERS_ARGUMENTS, MADE_UP_ID
from ._job import CHANGES, CODE, JOB, LIBRARIES, LOG, NOT_STORED, RECORDING, REPORT, TEMP, WARM_ONLY, WAYS, Job, Watch
