"""A run's declared inputs. Blank fields are accepted here so that the mount gate can refuse and audit them."""

from pydantic import BaseModel, ConfigDict, Field

MANIFEST_FORMAT = 1


class Mount(BaseModel):
    """One labelled file."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    name: str | None = Field(default=None, description="Its path in the workspace. By default, the source's file name.")
    source: str | None = Field(default=None, repr=False, description="Where the file is, relative to the manifest.")
    tier: str | None = Field(default=None, description="Its classification.")
    retention: str | None = Field(default=None, description="How long a run that used it stays readable, such as 30d.")
    owner: str | None = Field(default=None, description="The person who answers for it.")


class Manifest(BaseModel):
    """The mounts of a run, and the least tier of everything else in it."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    version: int = Field(default=MANIFEST_FORMAT, description="The format version.")
    tier: str | None = Field(default=None, description="The least tier of the run. It covers the prompt.")
    mounts: list[Mount] = Field(default_factory=list)
    code: list[str] = Field(
        default_factory=list,
        description="Files other than Python modules that are part of the code, such as prompt templates. "
        "Replay may read them, whoever the reader is.",
    )
