"""How Codex and OpenCode are told to keep their files in the private workspace and to call through the proxy."""

import contextlib
import fnmatch
import json
import re
import shlex
import sqlite3
import tomllib
from pathlib import Path
from typing import Any

from ....schemas import BadInput, Step
from ...importers.transcripts import codex_rollout, events_in, opencode, word
from ...providers import parsed
from ._staging import HOME, Staging
from ._trees import regular_files

# Only the sandbox knows the workspace's path inside it, so a shell sets the variables there.
_SCRIPT = """\
h="$PWD/{home}"
link() {{ to="$1"; shift; mkdir -p "$to"; for f; do [ ! -e "$f" ] || ln -sf "$f" "$to/"; done; }}
{setup}
export TMPDIR="$h/tmp"
[ ! -O . ] || exec "$@"
"$@"; status=$?
[ "$(id -u)" != 0 ] || chown -hR "$(stat -c %u:%g .)" .
exit $status
"""
"""The script's last lines give a root user's files back to us, as we could otherwise neither read nor remove them."""
_PART_EVENTS = {"step-start": "step_start", "step-finish": "step_finish", "tool": "tool_use", "text": "text"}


class Cli:
    """Any agent back end. It finds the proxy by the variables that the OpenAI and Anthropic clients read."""

    sessions: tuple[str, ...] = ()
    """The files in its private home that a resume needs."""
    _setup = ""

    def __init__(self, backend: Any, sandbox: Any) -> None:
        self._backend, self._sandbox = backend, sandbox
        self.model: str | None = getattr(backend, "model", None)
        # Docker SBX takes only the CLI's arguments, and keeps the CLI's home in its virtual machine.
        self.private = bool(self._setup) and sandbox.id != "docker_sbx"

    def check_proxy(self) -> None:
        arguments = " ".join(getattr(self._sandbox, "docker_args", ()))
        on_host = re.search(r"--net(?:work)?[ =]host\b", arguments)
        if self._sandbox.id == "docker_sbx" or (self._sandbox.id == "docker" and not on_host):
            raise BadInput(
                "This sandbox cannot reach the proxy on the host's loopback. Leave `upstream` out, or use "
                'DockerSandbox(docker_args=["--network", "host"]).'
            )

    def command(self, command: list[str], staging: Staging, base_url: str | None) -> list[str]:
        command, setup = self._configured(command, staging, base_url), self._setup
        if base_url and not self.sessions:
            urls = {"OPENAI_BASE_URL": base_url, "ANTHROPIC_BASE_URL": base_url.removesuffix("/v1")}
            setup = "export " + " ".join(f"{name}={shlex.quote(url)}" for name, url in urls.items())
        elif not self.private:
            return command
        (staging.home / "tmp").mkdir(parents=True, exist_ok=True)
        (staging.home / ".gitignore").write_text("*\n")
        return ["sh", "-c", _SCRIPT.format(home=HOME, setup=setup), "sh", *command]

    def _configured(self, command: list[str], staging: Staging, base_url: str | None) -> list[str]:
        return command

    def move_sessions(self, home: Path, old: str, new: str) -> None:
        """Both CLIs resume in the folder that their session names, and each run's folder is new."""

    def logged(self, home: Path, session: str | None) -> list[Step]:
        """The session's steps so far, by the CLI's own files."""
        return []

    def delegated(self, home: Path, since: int) -> list[Step]:
        """The steps of its subagents, which its events leave out. `since` is in microseconds."""
        return []


class _Codex(Cli):
    sessions = ("codex/sessions/*",)
    _setup = """\
o="${CODEX_HOME:-$HOME/.codex}"
link "$h/codex" "$o/auth.json" "$o/config.toml" "$o"/*.config.toml "$o/AGENTS.md" "$o/rules" "$o/hooks.json"
unset CODEX_SQLITE_HOME
export CODEX_HOME="$h/codex\""""

    def _configured(self, command: list[str], staging: Staging, base_url: str | None) -> list[str]:
        # Codex ignores the settings that sbx-agents writes unless it trusts the folder, and this one is new.
        generated = staging.generated(".codex/config.toml")
        settings = tomllib.loads(generated.read_text("utf-8")) if generated else {}
        settings.pop("mcp_servers", None)
        if base_url:
            providers = settings.setdefault("model_providers", {})
            if settings.get("model_provider", "openai") == "openai":
                settings["model_provider"] = "tracemask"
                providers["tracemask"] = {"name": "OpenAI through tracemask", "requires_openai_auth": True}
            provider = providers.setdefault(settings["model_provider"], {})
            provider |= {"base_url": base_url, "supports_websockets": False}
        at = command.index("--json") + 1 if "--json" in command else len(command) - 1
        flags = [flag for key, value in settings.items() for flag in ("-c", f"{key}={_toml(value)}")]
        return [*command[:at], *flags, *command[at:]]

    def move_sessions(self, home: Path, old: str, new: str) -> None:
        before, after = (json.dumps(path, ensure_ascii=False)[1:-1].encode() for path in (old, new))
        for path in home.glob("codex/sessions/**/*.jsonl"):
            path.write_bytes(path.read_bytes().replace(before, after))

    def logged(self, home: Path, session: str | None) -> list[Step]:
        for name in regular_files(home):
            if session and name.startswith("codex/sessions/") and name.endswith(f"{session}.jsonl"):
                lines = events_in((home / name).read_text("utf-8", "replace"))
                return codex_rollout.read(lines)[0].steps[1:] if codex_rollout.matches(lines) else []
        return []


class _OpenCode(Cli):
    sessions = ("data/opencode/opencode*.db", "data/opencode/opencode*.db-wal")
    _setup = """\
o="${XDG_DATA_HOME:-$HOME/.local/share}/opencode"
link "$h/data/opencode" "$o/auth.json" "$o/mcp-auth.json"
unset OPENCODE_DB
export XDG_DATA_HOME="$h/data" XDG_STATE_HOME="$h/state" OPENCODE_DISABLE_SHARE=1"""

    def __init__(self, backend: Any, sandbox: Any) -> None:
        super().__init__(backend, sandbox)
        self._provider, _, model = (self.model or "").partition("/")
        self.model = model or None

    def check_proxy(self) -> None:
        super().check_proxy()
        if not self.model:
            raise BadInput('The proxy needs to know the provider. Name it, as in OpenCode(model="openai/gpt-5").')

    def _configured(self, command: list[str], staging: Staging, base_url: str | None) -> list[str]:
        if base_url and (path := staging.folder / "opencode.jsonc").is_file():
            settings = json.loads(path.read_text("utf-8"))
            provider = settings.setdefault("provider", {}).setdefault(self._provider, {})
            provider.setdefault("options", {})["baseURL"] = base_url
            path.write_text(json.dumps(settings, indent=2), "utf-8")
        return command

    def move_sessions(self, home: Path, old: str, new: str) -> None:
        columns = """
            SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND lower(c.type) = 'text'"""
        for path in home.glob(self.sessions[0]):
            with contextlib.closing(sqlite3.connect(path)) as database, database:
                database.execute("PRAGMA trusted_schema = OFF")
                for names in database.execute(columns).fetchall():
                    table, column = ('"' + name.replace('"', '""') + '"' for name in names)
                    change = f"SET {column} = replace({column}, :old, :new) WHERE instr({column}, :old)"
                    database.execute(f"UPDATE OR IGNORE {table} {change}", {"old": old, "new": new})

    def delegated(self, home: Path, since: int) -> list[Step]:
        parts = """
            SELECT part.session_id, part.time_created, part.data FROM part JOIN session ON session.id = part.session_id
            WHERE session.parent_id IS NOT NULL AND part.time_created >= ? ORDER BY part.time_created, part.id"""
        events, begun = [], set()
        for name in fnmatch.filter(regular_files(home), self.sessions[0]):
            # A release with other tables still has its events recorded.
            with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(home / name)) as database:
                database.execute("PRAGMA trusted_schema = OFF")
                for session, at, data in database.execute(parts, [since // 1000]):
                    kind = _PART_EVENTS.get(word(part := parsed(data)))
                    if kind == "step_start":
                        begun.add(session)
                    if kind and session in begun:  # The text before a session's first step is its prompt.
                        events.append({"type": kind, "timestamp": at, "sessionID": session, "part": part})
        return [step for run in opencode.read(events) for step in run.steps[1:]] if opencode.matches(events) else []


def cli_for(backend: Any, sandbox: Any) -> Cli:
    return {"codex": _Codex, "opencode": _OpenCode}.get(backend.id, Cli)(backend, sandbox)


def _toml(value: object) -> str:
    """On one line, as `-c` takes it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
