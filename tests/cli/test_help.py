import pytest
import typer
from rich.console import Console

from tracemask.cli._main import load
from tracemask.cli.terminal import _output
from tracemask.recorder import record


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_each_help_page_names_its_options_and_fits_the_terminal(project, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    overview = project.cli("--help").out
    commands = typer.main.get_command(load()).commands
    assert [name for name in commands if f"\n  {name} " not in overview] == []
    for name in ("replay", "record", "keys") if columns != 80 else commands:
        page = project.cli(name, "--help").out
        options = [option for parameter in commands[name].params for option in parameter.opts if option[0] == "-"]
        assert [option for option in options if option not in page] == []
        assert "<bool>" not in page
        assert [line for line in page.splitlines() if len(line) > columns and "  tracemask " not in line] == []


def test_the_list_of_runs_drops_columns_before_it_folds_a_row(project, monkeypatch):
    with record("monthly-billing-bot", tier="confidential"):
        pass
    monkeypatch.setattr(_output, "console", lambda: Console(width=72))
    heading, _, row = project.cli("runs").out.splitlines()
    assert ("failed" in heading, "cost" in heading) == (True, False)
    assert "monthly-billing-bot  confidential" in row
