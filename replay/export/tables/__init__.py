"""Writes a query's result as CSV, JSON or Parquet."""

# mypy: implicit-reexport
from ._query_files import csv_lines, plain_rows, records, save_query
