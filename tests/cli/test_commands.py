import pytest

from tracemask.recorder import record


def contents(project):
    """The user's files, and the runs. The audit trail may grow."""
    files = sorted(path for path in project.folder.rglob("*") if project.store not in path.parents)
    return files, project.cli("runs", "--json").json


@pytest.mark.parametrize(
    ("arguments", "status", "cause", "remedy"),
    [
        ("show nosuchrun", 2, "nosuchrun", "tracemask runs"),
        ("show last --as secret", 2, "secret", "internal"),
        ("runs --tier secret", 2, "secret", "internal"),
        ("diff last ffffffff", 2, "ffffffff", "tracemask runs"),
        ("record missing.py", 2, "missing.py", "Give"),
        ("record --manifest missing.toml script.py", 2, "missing.toml", "path"),
        ("record --manifest broken.toml script.py", 2, "line 1", "Correct"),
        ("record --manifest unlabelled.toml script.py", 3, "tier", "Add"),
        ("record --tier secret script.py", 2, "secret", "internal"),
        ("import missing.json", 2, "missing.json", "path"),
        ("import script.py", 2, "script.py", "OTLP"),
        ("replay", 2, "one run", "--all"),
        ("replay missing.tmbundle", 2, "missing.tmbundle", "path"),
        ("replay last --rerun nothing", 2, "nothing", "Its tools"),
        ("replay last --code missing", 2, "missing", "Correct"),
        ("twin last", 2, "covers", "--as"),
        ("regress last", 2, "no failure", "runs --failed"),
        ("sql SELEKT", 2, "SELEKT", "runs"),
        ("init --tiers a,b", 2, "other tiers", "new store"),
    ],
)
def test_bad_input_gets_a_cause_and_a_remedy_and_writes_nothing(project, arguments, status, cause, remedy):
    with record(tier="public"):
        pass
    project.write("script.py", "open('ran', 'w')")
    project.write("broken.toml", "tier = internal\n")
    project.write("unlabelled.toml", '[[mounts]]\nname = "a"\nsource = "script.py"\n')
    before = contents(project)
    done = project.cli(*arguments.split(), status=status)
    assert cause in done.err and remedy in done.err and "Traceback" not in done.err
    assert contents(project) == before


def test_a_store_whose_keyring_is_missing_gets_no_new_one(project, monkeypatch):
    project.cli("init")
    monkeypatch.setenv("TRACEMASK_KEYS", str(project.root / "elsewhere"))
    assert "TRACEMASK_KEYS" in project.cli("runs", status=2).err
    assert not (project.root / "elsewhere").exists()


def test_record_ends_although_the_script_leaves_a_named_pool_open(project):
    project.write(
        "script.py",
        """
        import time
        from concurrent.futures import ThreadPoolExecutor
        from tracemask.recorder import tool

        pool = ThreadPoolExecutor(1, thread_name_prefix="mine")
        pool.submit(tool(name="slow")(time.sleep), 0.3)
        pool.submit(tool(name="queued")(lambda: 1))
        """,
    )
    project.command("record", "script.py")
    assert [(step.name, step.status) for step in project.read().steps[1:]] == [("slow", "ok"), ("queued", "ok")]
