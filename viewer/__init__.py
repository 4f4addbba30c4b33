"""The Streamlit viewer: thin pages over the reader."""

# mypy: implicit-reexport
from ._launch import is_shared, serve
from ._users import User, add_user, change_user, read_users, remove_user
