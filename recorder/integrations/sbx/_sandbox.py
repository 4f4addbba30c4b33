"""`GatedSandbox`, which users put around a sandbox back end to label it."""

import os
from pathlib import Path
from typing import Any, NoReturn

from ....schemas import BadInput, Manifest
from .. import install


class GatedSandbox:
    """Wraps any sbx-agents sandbox back end. Each `Runner.run_sync` on it is one run, or a step of the current one.

    The back end works on a private copy of the run's mounts, never on its own `workspace`. What the agent changes
    there becomes the run's artifacts.

    Args:
        backend: `DockerSandbox`, `DockerSbxSandbox` or your own.
        manifest: A `Manifest` or its path. Inside a run it adds to the run's mounts.
        tier: The run's least tier. A run with no label at all gets the top tier.
        upstream: The model API, such as `https://api.openai.com`. The agent's calls then go there through a recording
            proxy on loopback, which gives the run their prompts and request ids.
        export_to: Where the artifacts go after each `run_sync`, if the export gate allows it.
    """

    def __init__(
        self,
        backend: Any,
        *,
        manifest: Manifest | str | os.PathLike[str] | None = None,
        tier: str | None = None,
        upstream: str | None = None,
        export_to: str | os.PathLike[str] | None = None,
    ) -> None:
        methods = ("prepare", "run", "collect", "cleanup")
        if isinstance(backend, GatedSandbox | type) or not all(hasattr(backend, name) for name in ("id", *methods)):
            raise BadInput("GatedSandbox needs a sandbox back end, such as DockerSandbox(workspace=...). Wrap it once.")
        install()
        self.id: str = backend.id
        self.name: str | None = getattr(backend, "name", None)
        self._backend, self._tier, self._upstream, self._export_to = backend, tier, upstream, export_to
        self._manifest = manifest if manifest is None or isinstance(manifest, Manifest) else Path(manifest)
        self._implied = False
        """True when a run has wrapped a back end that the user did not."""
        self._last_sessions: dict[str, str] = {}
        """For `continue_last`, by agent back end."""

    def prepare(self, *arguments: object, **options: object) -> NoReturn:
        raise BadInput("A GatedSandbox works only under `Runner.run_sync`, which opens its run. Pass it as `sandbox=`.")

    run = collect = cleanup = prepare
