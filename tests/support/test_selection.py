"""The hooks of tests/conftest.py, each on a small suite of its own."""

import os

import pytest

from support.project import CHECKOUT


@pytest.fixture
def run_pytest(project):
    project.write("conftest.py", (CHECKOUT / "tests/conftest.py").read_bytes())
    variables = os.environ | {"PYTHONPATH": str(CHECKOUT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def run(*args, ci="", status=0):
        return project.python("-m", "pytest", "-rA", *args, env=variables | {"CI": ci}, status=status).out

    return run


def test_in_ci_only_the_listed_skips_are_accepted(project, run_pytest):
    project.write("test_module.py", "import pytest\npytest.importorskip('no_such_module')")
    project.write(
        "test_each.py",
        """
        import pytest
        def test_called(): pytest.skip("no browser")
        @pytest.mark.skipif(True, reason="no sandbox")
        def test_marked(): pass
        def test_listed(): pytest.skip("codex is not installed")
        """,
    )
    assert " 4 skipped" in run_pytest()
    out = run_pytest("--continue-on-collection-errors", ci="true", status=1)
    assert "1 failed, 1 skipped" in out and "2 errors" in out
    assert "codex is not installed (allowed in CI: it is a separate program" in out


def test_the_quick_set_leaves_out_slow_modules_but_no_folder(project, run_pytest):
    for name in ("viewer/test_team.py", "viewer/test_new.py", "replay/engine/test_slow.py"):
        project.write(name, "def test_a(): pass\ndef test_b(): pass")
    assert [line.split()[1] for line in run_pytest("-m", "quick").splitlines() if line.startswith("PASSED")] == [
        "replay/engine/test_slow.py::test_b",
        "viewer/test_new.py::test_a",
        "viewer/test_new.py::test_b",
    ]
