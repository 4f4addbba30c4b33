"""What a case consists of, and how it becomes a project folder."""

import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from ._data import DOMAIN, FAMILY, GIVEN

Edit = tuple[str, str]
"""A text that occurs once in the code, and its replacement."""

_IMPORT = "from tracemask.recorder import agent, tool, workspace\n"
_MAIN = '\n\n@agent(manifest="manifest.toml")\ndef main(*given):\n    return work(*given)\n'
_MOUNT = '[[mounts]]\nsource = "{}"\ntier = "restricted"\nretention = "30d"\nowner = "Ana Lim"\n'


@dataclass(kw_only=True)
class Bug:
    code: str
    """agent.py. Unless it has an agent of its own, `main` hands its arguments to the tool `work`."""
    right: Edit
    """What someone who understood the cause would write. It passes on the real data."""
    wrong: Edit
    """A plausible misdiagnosis. It still fails on the real data."""
    culprit: tuple[str, str, str]
    """The file or step, the record (counted from 0, without a header) and the field."""
    secrets: list[str]
    """Real values that no twin may hold, beside the people's names."""
    mounts: dict[str, bytes] = field(default_factory=dict)
    backend: dict[str, bytes] = field(default_factory=dict)
    """Files that are not mounted. They stand for a service, which a tool that is not `rerun` reads."""
    args: list[object] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    """What the scripted model says."""

    @property
    def markers(self) -> list[str]:
        names = [*GIVEN, *FAMILY]
        return [*self.secrets, *names, *(name.lower() for name in names), DOMAIN]

    def source(self, edit: Edit | None = None) -> str:
        source = _IMPORT + textwrap.dedent(self.code).rstrip() + "\n" + ("" if "@agent" in self.code else _MAIN)
        if edit and source.count(edit[0]) != 1:
            raise ValueError(f"The code must hold {edit[0]!r} exactly once. Correct the case's edit.")
        return source.replace(*edit) if edit else source

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for name, data in (self.mounts | self.backend).items():
            (folder / name).write_bytes(data)
        manifest = "".join(map(_MOUNT.format, self.mounts)) or 'tier = "restricted"\n'
        (folder / "manifest.toml").write_text(manifest, encoding="utf-8")
        (folder / "agent.py").write_text(self.source(), encoding="utf-8")
