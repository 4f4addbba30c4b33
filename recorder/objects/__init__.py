"""Takes data frames, database rows and plain objects apart for the store, and puts them together for a replay."""

# mypy: implicit-reexport
from ._describing import describe_object
from ._plain import is_plain, own_packages
from ._rebuilding import is_of_library, rebuild_object
from ._sqlalchemy import empty_mapped, fill_mapped, is_mapped
