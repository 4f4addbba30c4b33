"""Imports files: tells each one's format, reads it and stores its runs."""

# mypy: implicit-reexport
from ._importing import Imported, Job, files_under, import_contents, import_file, read_file, read_stream
from ._storing import Summary
