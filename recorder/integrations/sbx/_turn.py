"""The sandbox back end that sbx-agents' runner gets for one `run_sync`. It puts the gates around the real one."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sbx_agents import Agent, Artifact, CommandResult, RunArtifacts, RunConfig, RunResult

from ....schemas import BadInput, Failure, Step
from ...importers.transcripts import count_since, events_in, run_from_events
from ...proxy import ModelRequest, ProxiedCall
from ...run import add_artifact
from ...seam import Call
from ...store import file_chunks, log, now
from ._clis import cli_for
from ._sandbox import GatedSandbox
from ._saved import SavedSession, restore, save
from ._staging import Staging
from ._steps import forget_usage, merged, record_steps


class Turn:
    def __init__(
        self, call: Call, gated: GatedSandbox, agent: Agent, prompt: str, config: RunConfig, resumed: str | None
    ) -> None:
        self.id, self.name = gated.id, gated.name
        self._call, self._handler, self._gated, self._prompt = call, call.handler, gated, prompt
        self._cli = cli_for(agent.backend, gated._backend)
        self._agent_backend, self._wants_events = agent.backend.id, config.json_events
        self._session = resumed
        self._saved: SavedSession | None = SavedSession()
        """None for a session that was begun elsewhere."""
        self._changed: list[str] | None = None
        self._exported: list[str] = []
        self.executed: CommandResult | None = None
        self.reply: str | None = None
        self.error: Failure | None = None
        """What the events reported."""
        self.config = config.model_copy()
        if self._cli.sessions:
            if config.continue_last and not resumed:
                raise BadInput("This sandbox has had no session to continue. Pass its id as `resume_session_id`.")
            self.config.json_events, self.config.continue_last, self.config.resume_session_id = True, False, resumed

    def prepare(self, agent: Agent, config: RunConfig) -> Any:
        if self._handler.replaying:
            raise BadInput("A replay never starts a sandbox. Leave run_sync out of --rerun.")
        if self._gated._upstream:
            self._cli.check_proxy()
        self._staging = Staging(self._handler, self._gated._backend)
        if self._staging.bypassed and self._gated._implied:
            log.warning(
                "tracemask: the sandbox works on a copy of the run's mounts, not on its own workspace. "
                "What the agent changes becomes the run's artifacts."
            )
        try:
            if self._session and self._cli.sessions:
                self._resume(self._session)
            session = self._staging.prepare(agent, config)
        except BaseException:
            self._staging.remove()
            raise
        return session

    def _resume(self, session: str) -> None:
        self._saved = restore(self._handler, session, self._staging.home)
        if self._saved is None and self._cli.private:
            raise BadInput("The session to resume was not recorded in this store. Check its id, or start a new one.")
        if self._saved is None:
            self._handler.take_label(None, "a session with no label")

    def run(self, session: Any, command: list[str]) -> CommandResult:
        staging, started, stdout = self._staging, now(), ""
        if self._saved and self._saved.folder:
            self._cli.move_sessions(staging.home, self._saved.folder, str(staging.folder))
        proxied: list[ProxiedCall] = []
        earlier = len(self._cli.logged(staging.home, self._session))
        try:
            with self._proxy(proxied) as base_url:
                prepared = self._cli.command(command, staging, base_url)
                staging.begin()
                result: CommandResult = staging.backend.run(session, prepared)
            # The back end's own command line can hold API keys.
            result.command, stdout = command, result.stdout
            self.executed = result
            return result
        except (subprocess.TimeoutExpired, subprocess.CalledProcessError) as error:
            error.args = tuple(command if argument is error.cmd else argument for argument in error.args)
            error.cmd = command
            stdout = error.output.decode("utf-8", "replace") if isinstance(error.output, bytes) else error.output
            raise
        finally:
            self._record_events(stdout, started, proxied, earlier)

    @contextlib.contextmanager
    def _proxy(self, proxied: list[ProxiedCall]) -> Iterator[str | None]:
        """Yields the base URL for an OpenAI client."""
        if not self._gated._upstream:
            yield None
            return
        from ...proxy import Proxy, serving, upstream_url

        def begin(request: ModelRequest) -> ProxiedCall:
            call = ProxiedCall(self._call.scope, request)
            proxied.append(call)
            return call

        path = upstream_url(self._gated._upstream).path.rstrip("/")
        with serving(Proxy(self._gated._upstream, begin=begin)) as address:
            yield f"{address}/v1" if not path or path.endswith("/v1") else address

    def _record_events(self, stdout: str, started: int, proxied: list[ProxiedCall], earlier: int) -> None:
        run = run_from_events(events_in(stdout) if self.config.json_events else [])
        self.reply, self.error = run.steps[0].output, run.steps[0].error
        if self._saved is not None:
            count_since(run, self._saved.usage)
            self._saved.usage = run.meta.get("total_usage") or self._saved.usage
        elif run.meta.get("total_usage"):
            forget_usage(run)
            self._saved = SavedSession(usage=run.meta["total_usage"])
        if run.session:
            self._session = self._gated._last_sessions[self._agent_backend] = run.session
            self._handler.join_session(run.session)
        if self._gated._upstream and not proxied and any(step.input_tokens for step in run.steps):
            log.warning("tracemask: the agent's model calls went around the proxy. Check its provider settings.")
        logged: list[Step] = []
        with self._recording():
            run.steps += self._cli.delegated(self._staging.home, started)
            logged = [] if proxied else self._cli.logged(self._staging.home, self._session)[earlier:]
        record_steps(self._call.scope, merged(run.steps, logged, proxied), started, self._prompt, self._cli.model)

    @contextlib.contextmanager
    def _recording(self) -> Iterator[None]:
        """A full disk or a file that cannot be read makes the run incomplete, and does not stop the agent."""
        try:
            yield
        except OSError as error:
            self._handler.note_fault(error)

    def collect(self, session: Any) -> RunArtifacts:
        theirs: RunArtifacts = self._staging.backend.collect(session)
        found = {name: Artifact(path=Path(name), metadata={"folder": "workspace"}) for name in self._bring_back()}
        for artifact in theirs.artifacts:
            if located := self._locate(artifact.path):
                metadata = artifact.metadata | {"folder": located[0]}
                found[located[1]] = Artifact(path=Path(located[1]), kind=artifact.kind, metadata=metadata)
        if self._gated._export_to is not None and found:
            paths = [self._handler.folder(item.metadata["folder"]) / name for name, item in found.items()]
            self._exported = self._handler.export(paths, self._gated._export_to)
        return RunArtifacts(diff=self._staging.diff, artifacts=list(found.values()), metadata=theirs.metadata)

    def _locate(self, reported: Path) -> tuple[str, str] | None:
        """Where in the run's folder a file that the back end collected is."""
        folder = self._staging.folder
        path = folder / reported
        if path.is_relative_to(folder):
            # Not read from the sandbox again, where it could be a link to a file of the host.
            name = (self._staging.within / path.relative_to(folder)).as_posix()
            known = ".." not in path.parts and (self._handler.folder("workspace") / name).is_file()
            return ("workspace", name) if known else None
        if path.is_symlink() or not path.is_file():
            return None
        add_artifact(self._handler, path.name, file_chunks(path))
        return "outputs", path.name

    def _bring_back(self) -> list[str]:
        if self._changed is None:
            self._changed = []
            with self._recording():
                self._changed = [(self._staging.within / name).as_posix() for name in self._staging.bring_back()]
                if self._session and self._cli.sessions:
                    saved = SavedSession(str(self._staging.folder), self._saved.usage if self._saved else {})
                    save(self._handler, self._session, saved, self._staging.home, self._cli.sessions)
        return self._changed

    def cleanup(self, session: Any) -> None:
        with contextlib.ExitStack() as always:
            always.callback(self._staging.remove)
            always.callback(self._staging.backend.cleanup, session)
            # What a command that timed out has changed is part of the record too.
            self._bring_back()

    def result(self, result: RunResult) -> RunResult:
        if self._cli.sessions and not self._wants_events:
            # We asked for the events. The caller expects what the CLI prints without them.
            result.stdout = f"{self.reply}\n" if self.reply else ""
            result.output = result.stdout or result.stderr or (self.error.message if self.error else "")
        if not result.thread_id:
            result.session_id = result.session_id or self._session
        labels = {"run_id": self._handler.run_id, "tier": self._handler.tier, "exported": self._exported}
        result.metadata = result.metadata | {"tracemask": labels}
        return result
