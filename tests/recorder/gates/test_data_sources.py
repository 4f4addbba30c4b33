import contextlib
import sqlite3

import pytest

from support.leaks import files_holding
from support.project import OWNER
from tracemask.recorder import mount, record
from tracemask.recorder.outside import outside_scope
from tracemask.schemas import Address, Refused, parse_address

ORDERS = Address("postgresql", "DB.internal", 5432, "orders")
API = Address("https", "api.shop.test", 443)


def manifest(project, address="sqlite:///shop.db", name="manifest.toml", **changes):
    labels = {"address": address, "tier": "confidential", "retention": "30d", "owner": OWNER} | changes
    return project.write(
        name, 'tier = "internal"\n[[sources]]\n' + "".join(f'{k} = "{v}"\n' for k, v in labels.items())
    )


def refuse_unlabelled(project):
    project.cli("init")
    [policy] = project.home.rglob("policy.toml")
    policy.write_text(policy.read_text().replace("# unlabelled_sources", "unlabelled_sources"))


def went_in(project, *options):
    return project.cli("audit", "--action", "source", "--json", *options).json


@pytest.mark.parametrize(
    ("written", "address", "fits"),
    [
        ("postgresql://db.internal/orders", ORDERS, True),
        ("postgres+psycopg://db.internal:5432", ORDERS, True),
        ("postgresql:///orders", ORDERS._replace(host="/run/postgresql"), True),
        ("postgresql://db.internal/order", ORDERS, False),
        ("postgresql://db.internal:5433", ORDERS, False),
        ("redis://db.internal", ORDERS, False),
        ("*.internal", ORDERS, True),
        ("https://api.shop.test/", API, True),
        ("http://api.shop.test", API, False),
        ("shop.test", API, False),
        ("*.shop.test", API._replace(host="api.shop.test.other.test"), False),
        ("[::1]:6379", Address("redis", "::1", 6379, "0"), True),
        ("*.internal", Address("sqlite", database="/srv/shop.db"), False),
    ],
)
def test_what_an_address_stands_for(written, address, fits):
    assert parse_address(written).includes(address) == fits
    assert parse_address(str(parse_address(written))) == parse_address(written)


def test_a_run_inherits_a_sources_labels_and_the_audit_trail_lists_it(project):
    with record(manifest=manifest(project)), contextlib.closing(sqlite3.connect("shop.db")) as db:
        db.execute("SELECT 1")
    run = project.read().run
    assert (run.tier, run.expires_at - run.started_at) == ("confidential", 30 * 86400 * 10**6)
    [entry] = went_in(project, "--details")
    assert (entry["subject"], entry["owner"], entry["retention"]) == ("shop.db", OWNER, "30d")
    assert entry["detail"] == {"source": f"sqlite:///{project.folder.resolve()}/shop.db"}
    for option in (["--source", "shop.db"], ["--source", "sqlite:///./shop.db"], ["--owner", "Ana Lim"]):
        assert len(went_in(project, *option)) == 1
    assert "source shop.db: confidential, kept 30d" in project.cli("show", "last").out
    project.cli("verify")
    project.cli("purge", "--mount", "sqlite:///shop.db", "--yes")
    assert project.read().run.purged_at


def test_a_late_manifest_raises_the_run(project):
    with record(tier="public") as run:
        mount(manifest(project, "api.shop.test", tier="restricted"))
        mount("manifest.toml")
        assert run.tier == "restricted"
    assert [entry["subject"] for entry in went_in(project)] == ["api.shop.test"]


def test_an_unlabelled_source_is_listed_once_and_its_address_is_sealed(project):
    with record(tier="restricted"):
        for _ in range(3):
            outside_scope("http", API)
    assert [entry["detail"] for entry in went_in(project, "--details")] == [{"source": "https://api.shop.test:443"}]
    assert files_holding("api.shop.test", project.store) == []
    lower = project.cli("show", "last", "--as", "internal", "--json").out
    assert "shop.test" not in lower + str(went_in(project, "--details", "--as", "internal"))


@pytest.mark.parametrize("capture_off", ["", "sql"])
def test_a_policy_refuses_an_unlabelled_database_before_anything_is_sent(project, monkeypatch, capture_off):
    monkeypatch.setenv("TRACEMASK_NO_CAPTURE", capture_off)
    refuse_unlabelled(project)
    with contextlib.closing(sqlite3.connect("other.db")) as other, contextlib.closing(sqlite3.connect("shop.db")) as db:
        with record(manifest=manifest(project)):
            db.execute("CREATE TABLE t (a)")
            with pytest.raises(Refused, match=r"\[\[sources\]\]"):
                other.execute("CREATE TABLE t (a)")
        assert other.execute("SELECT name FROM sqlite_master").fetchall() == []
    assert [entry["subject"] for entry in went_in(project, "--refused")] == ["unlabelled sqlite"]


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({}, 0, "0 mounts and 1 source, all labelled. A run would start as confidential"),
        ({"owner": "Data Platform"}, 3, "manifest.toml:6: source shop.db: the owner"),
        ({"retention": ""}, 3, "source shop.db: no retention"),
        ({"address": ""}, 3, "source #1: no address"),
        ({"address": "postgresql://app:hunter2@db/orders"}, 2, "source #1: the address holds a user, a password"),
        ({"address": "https://api.shop.test/v1"}, 2, "a label is for a whole host"),
        ({"address": "mysql://db"}, 2, "of no known kind"),
        ({"address": "db:hunter2"}, 2, "no valid host or port"),
        ({"adress": "db"}, 2, "Did you mean address?"),
    ],
)
def test_check_says_what_is_wrong_with_a_source(project, changes, status, words):
    manifest(project, **changes)
    text = project.cli("check", "manifest.toml", status=status).text
    assert words in " ".join(text.split()) and "hunter2" not in text


def test_a_labelled_run_gets_what_was_read_at_import(project):
    manifest(project)
    project.write(
        "agent.py",
        """
        import sqlite3
        from tracemask.recorder import agent

        [(RATE,)] = sqlite3.connect("shop.db").execute("SELECT 0")

        @agent(manifest="manifest.toml")
        def main():
            return 1 / RATE

        if __name__ == "__main__":
            main()
        """,
    )
    project.python("agent.py", status=1)
    assert project.cli("replay", "last", "--as", "internal", "--json").json["verdict"] == "reproduced"


def test_a_database_that_a_script_has_as_a_mount_is_executed(project):
    refuse_unlabelled(project)
    project.write("data/shop.db", b"")
    with contextlib.closing(sqlite3.connect("data/shop.db")) as db:
        db.executescript("CREATE TABLE t (a); INSERT INTO t VALUES (0), (5)")
    project.manifest({"shop.db": "restricted"})
    script = "import sqlite3\nfor (a,) in sqlite3.connect('data/shop.db').execute('SELECT a FROM t'):\n    1 / a\n"
    project.write("job.py", script)
    project.command("record", "--manifest", "manifest.toml", "job.py", status=1)
    project.write("job.py", script.replace("FROM t", "FROM t WHERE a > 0"))
    assert project.cli("replay", "last", "--json").json["verdict"] == "fixed"
