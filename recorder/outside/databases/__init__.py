"""Makes a step of each SQL statement and Redis command, and stands in for the database in a replay."""

# mypy: implicit-reexport
from ._installing import watch_databases
