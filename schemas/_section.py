"""The base of the policy's parts."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A misspelt rule must not pass as no rule."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)
