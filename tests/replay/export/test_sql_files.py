import pytest

from support.stores import fold, record_run, sql
from tracemask.recorder.store._snapshot import Snapshot


def contents(project):
    return {path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file() and path.suffix != ".log"}


@pytest.mark.parametrize("target", ["tracemask://0.parquet", "{part}", "new.parquet", "tracemask://../new.parquet"])
def test_a_query_cannot_write_the_files_that_it_reads(project, target):
    record_run(1)
    fold()
    target = target.format(part=next(project.store.glob("steps/*")))
    before = {path: data for path, data in contents(project).items() if path.parent.name != "heads"}
    for options in ("", "(USE_TMP_FILE false)"):
        assert "cannot read or write" in project.cli("sql", f"COPY steps TO '{target}' {options}", status=3).err
    assert {path: data for path, data in contents(project).items() if path.parent.name != "heads"} == before
    project.cli("sql", f"SELECT * FROM steps, '{next(project.store.glob('keys/*'))}'", status=3)


def test_a_compaction_does_not_restart_a_query_that_has_begun(project, monkeypatch):
    record_run(1)
    fold()
    record_run(2)
    add_view, begun = Snapshot.add_view, []

    def then_compact(snapshot, connection, table, paths):
        add_view(snapshot, connection, table, paths)
        if table == "audit":
            begun.append(fold(full=True))

    monkeypatch.setattr(Snapshot, "add_view", then_compact)
    assert sql(project, "SELECT count(DISTINCT step_id) AS n FROM steps") == [{"n": 4}]
    assert len(begun) == 1
