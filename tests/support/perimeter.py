"""Shortcuts for the tests of the gates, keys and audit trail."""

import contextlib
import hashlib

import pyarrow as pa
import pyarrow.parquet as pq

from support.project import OWNER
from tracemask.recorder import outputs, record, tool, workspace
from tracemask.recorder.store._catalog import Catalog, commit_catalog, read_catalog
from tracemask.recorder.store._compaction import compact
from tracemask.recorder.store._parts import plain_rows, to_table
from tracemask.recorder.store._store import open_store
from tracemask.schemas import Manifest, Mount

SECRET = "zq-marker-4471-kestrel"


def labelled(source, tier="restricted", **fields):
    return Mount(**{"source": str(source), "tier": tier, "retention": "30d", "owner": OWNER, **fields})


def manifest_of(*mounts, tier="public"):
    return Manifest(tier=tier, mounts=list(mounts))


@tool
def read(name):
    return (workspace() / name).read_text()


def report_run(project, tier="restricted", source="data/people.csv", report=None, **fields):
    """A run that reads one mount and writes report.txt. Returns its id."""
    if not (project.folder / source).exists():
        project.write(source, f"name\n{SECRET} {source}\n")
    mount = labelled(source, tier, **fields)
    with record("report", manifest=manifest_of(mount)) as run:
        text = read(mount.name or source.rpartition("/")[2])
        (outputs() / "report.txt").write_text(report or f"{run.id}: {text}")
    return run.id


def add_policy(text):
    """Settings go before the file's tables, and tables after its settings. A table that it has is added to."""
    path = open_store(create=True).keyring.folder / "policy.toml"
    old = path.read_text()
    heading, _, settings = text.partition("\n")
    if f"\n{heading}\n" in old:
        before, _, table = old.partition(f"\n{heading}\n")
        table = table.removeprefix('release = "shape"\n') if "release =" in settings else table
        path.write_text(f"{before}\n{heading}\n{settings}\n{table}")
        return path
    path.write_text(f"{old}\n{text}\n" if text.startswith("[") else f"{text}\n{old}")
    return path


def destination(project, name, tier):
    folder = project.root / name
    folder.mkdir()
    add_policy(f'[destinations.{name}]\nfolder = "{folder}"\ntier = "{tier}"')
    return folder


def entries(project, *options):
    return project.cli("audit", "--json", *options).json


def issue(project, name, *options):
    project.cli("keys", "issue", *options, "-o", project.root / name)
    return project.root / name


@contextlib.contextmanager
def holding(project, keyring):
    with project.monkeypatch.context() as patch:
        patch.setenv("TRACEMASK_KEYS", str(keyring))
        yield


def edit_table(table, change):
    """Change a table's rows in place and mend the checksums, so that only a signature or a seal can tell."""
    store = open_store()
    compact(store, full=True)
    catalog = read_catalog(store.folder)
    (part,) = catalog.of(table)
    path = store.folder.path(part["file"])
    rows = plain_rows(pq.read_table(pa.BufferReader(path.read_bytes())))
    result = change(rows)
    pq.write_table(to_table(table, rows), path)
    data = path.read_bytes()
    part.update(sha256=hashlib.sha256(data).hexdigest(), bytes=len(data), rows=len(rows), index=None)
    assert commit_catalog(store.folder, Catalog(catalog.number + 1, catalog.parts, catalog.folded))
    return result
