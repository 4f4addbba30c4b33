import contextlib
import sqlite3

from tracemask.recorder import record, tool


def record_queries():
    @tool
    def report():
        for number in range(30):
            db.execute("SELECT ? AS counted", (number,))
        db.commit()
        with contextlib.suppress(sqlite3.Error):
            db.execute("DELETE FROM nowhere")
        db.execute("SELECT 1")

    with contextlib.closing(sqlite3.connect("shop.db")) as db, record():
        report()
        db.execute("SELECT 2")


def test_show_folds_outside_steps_under_their_tool_but_not_one_that_failed(project):
    record_queries()
    lines = [line.strip("│├└─ ") for line in project.cli("show", "last").out.splitlines()]
    folded = [line for line in lines if line.endswith("folded")]
    assert folded == ["✓ 3-33 sql SELECT ×30, COMMIT  folded", "✓ 35 sql SELECT  folded", "✓ 36 sql SELECT  folded"]
    assert any("no such table: nowhere" in line for line in lines)
    full = project.cli("show", "last", "--full").out
    assert full.count("sql SELECT") == 32
