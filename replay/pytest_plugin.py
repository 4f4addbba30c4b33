"""The pytest plugin. Every pytest run loads it, so the engine is imported only when a test asks for it."""

import warnings
from collections.abc import Callable, Sequence

import pytest


@pytest.fixture
def tracemask_replay(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Replays a bundle against today's code, and fails the test unless the verdict is the expected one.

    `tracemask_replay(bundle, code=".", rerun=(), expect="fixed")`, with paths relative to the test's file. It warns
    if only the failing tool could be executed, and not the agent.
    """

    def check(bundle: str, *, code: str = ".", rerun: Sequence[str] = (), expect: str = "fixed") -> None:
        from ..schemas import TracemaskError
        from .engine import Options
        from .runner import replay_bundle

        here = request.path.parent
        try:
            result = replay_bundle(here / bundle, Options(code=(here / code,), rerun=tuple(rerun)))
        except TracemaskError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if result.verdict != expect:
            errors = [row.step.error for row in result.steps if row.executed and row.verdict and row.step.error]
            lines = [f"The replay is `{result.verdict}`, not `{expect}`. {result.reason}"]
            lines += [error.traceback or error.message for error in errors[:1]]
            lines += [f"First difference: {result.first_difference}"] if result.first_difference else []
            lines.append(f"To debug: tracemask replay {here / bundle} --code {(here / code).resolve()} --pdb")
            pytest.fail("\n".join(lines), pytrace=False)
        if result.alone:
            warnings.warn(f"{bundle}: {result.reason}", stacklevel=2)

    return check
