"""Reads, masks and replays runs. Only the names in `__all__` are public."""

__all__: list[str] = []
