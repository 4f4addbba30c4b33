"""A run's declared inputs. Blank fields are accepted here so that the mount gate can refuse and audit them."""

from pydantic import BaseModel, ConfigDict, Field, JsonValue

MANIFEST_FORMAT = 1


class Mount(BaseModel):
    """One labelled file."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    name: str | None = Field(default=None, description="Its path in the workspace. By default, the source's file name.")
    source: str | None = Field(
        default=None, repr=False, description="A file's path, relative to the manifest, or s3://bucket/key."
    )
    tier: str | None = Field(default=None, description="Its classification.")
    retention: str | None = Field(default=None, description="How long a run that used it stays readable, such as 30d.")
    owner: str | None = Field(default=None, description="The person who answers for it.")
    revision: str | None = Field(default=None, description="Take the file from this git commit, tag or branch.")
    offset: int = Field(default=0, ge=0, lt=2**62, description="Leave out this many bytes at the start.")
    length: int | None = Field(default=None, ge=1, lt=2**62, description="Take exactly this many bytes.")
    sha256: str | None = Field(default=None, repr=False, description="The SHA-256 that the mounted bytes must have.")


class LabelledSource(BaseModel):
    """One labelled database or host."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    name: str | None = Field(default=None, description="Anyone can see it. By default, the database's or host's name.")
    address: str | None = Field(
        default=None,
        repr=False,
        description="Such as postgresql://db/orders, sqlite:///shop.db, redis://cache or *.example.com. No password.",
    )
    tier: str | None = Field(default=None, description="Its classification.")
    retention: str | None = Field(default=None, description="How long a run that used it stays readable, such as 30d.")
    owner: str | None = Field(default=None, description="The person who answers for it.")


class Manifest(BaseModel):
    """The mounts and data sources of a run, and the least tier of everything else in it."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    version: int = Field(default=MANIFEST_FORMAT, description="The format version.")
    tier: str | None = Field(default=None, description="The least tier of the run. It covers the prompt.")
    mounts: list[Mount] = Field(default_factory=list)
    sources: list[LabelledSource] = Field(
        default_factory=list,
        description="The databases and hosts that it may use, each with an address, a tier, a retention and an owner.",
    )
    code: list[str] = Field(
        default_factory=list,
        description="Files other than Python modules that are part of the code, such as prompt templates. "
        "Replay may read them, whoever the reader is.",
    )
    configuration: list[str] = Field(
        default_factory=list,
        description="Environment variables whose values are no one's data, such as a limit or a region. "
        "A twin keeps them, whoever the reader is.",
    )


def json_schema() -> dict[str, JsonValue]:
    """The schema for editors and other validators. Unlike the model, it requires what the gate requires."""
    schema = Manifest.model_json_schema()
    for model, place in (("Mount", "source"), ("LabelledSource", "address")):
        entry = schema["$defs"][model]
        entry["required"] = [place, "tier", "retention", "owner"]
        for name in entry["required"]:
            description = entry["properties"][name]["description"]
            entry["properties"][name] = {"type": "string", "pattern": r"\S", "description": description}
    schema["properties"]["version"]["const"] = MANIFEST_FORMAT
    schema["properties"]["$schema"] = {"type": "string", "description": "For editors. It is ignored."}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
