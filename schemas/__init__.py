"""Models and pure rules. Nothing here does I/O. Only the names in `__all__` are public."""

from ._errors import BadInput, Refused, TracemaskError
from ._manifest import Manifest, Mount

__all__ = ["BadInput", "Manifest", "Mount", "Refused", "TracemaskError"]
