"""What the captures of deepagents' backends and of OpenSandbox share, since one of them often calls the other."""

# mypy: implicit-reexport
from ._operations import Operation, operation, tool_input
from ._transfers import Upload, admit_uploads, describe_uploads, keep_download
