"""Takes artifacts, bundles and regression tests out of the store."""

# mypy: implicit-reexport
from ._artifacts import export_artifacts, maker_of_named, output_manifest
from ._sharing import save_bundle, write_regression_test
