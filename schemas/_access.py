"""Who may sign in to the viewer, and with what clearance."""

from ._section import Section


class Access(Section):
    """The policy's `[viewer]` table."""
