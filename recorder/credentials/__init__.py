"""Finds credentials, by their name or their look, and keeps them out of what is stored."""

# mypy: implicit-reexport
from ._looks import apart, credential_spans
from ._names import is_credential, is_credential_header, looks_random, may_name_credential
from ._scrubber import REMOVED, Scrubber, scrubber_for_run
