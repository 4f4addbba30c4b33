"""The OTLP receiver behind `tracemask collect`."""

# mypy: implicit-reexport
from ._serving import listen, make_receiver, read_tokens, serve
