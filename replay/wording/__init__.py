"""Tells the fixed wording of a message, as the code has it, from what was filled in."""

# mypy: implicit-reexport
from ._templates import Template, Wording, filled_in, parse_sources, template_of
