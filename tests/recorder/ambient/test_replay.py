import os

import pytest

from support.leaks import holds
from tracemask.schemas import pack_recording

SECRET = "MARKs3cr3t9x7qLongEnough"


def run(project, *args, status=0, **variables):
    return project.python(*(args or ["app.py"]), status=status, env={**os.environ, **variables})


def settings(project, run="last"):
    steps = project.read(run).steps
    return {name: value for step in steps if step.kind == "settings" for name, value in step.output.items()}


def replays_exactly(project):
    result = project.cli("replay", "last", "--json").json
    assert (result["verdict"], result["first_difference"]) == ("reproduced", None), result


def test_settings_are_replayed_wherever_they_were_read(project):
    project.write(".env", f"FROM_FILE=file\nSHOP_BOTH=file\nSHOP_DB__PORT=6000\nSHOP_SIGNER={SECRET}1\nUNREAD=x\n")
    project.write("secrets/shop_vault", f"{SECRET}2")
    project.write(
        "early.py",
        """
        import os
        from pydantic import BaseModel, SecretStr
        from pydantic_settings import BaseSettings, SettingsConfigDict

        class Database(BaseModel):
            port: int
            login: SecretStr

        class Early(BaseSettings):
            model_config = SettingsConfigDict(
                env_prefix="SHOP_", env_file=".env", env_nested_delimiter="__", extra="ignore", secrets_dir="secrets"
            )
            both: str
            db: Database
            signer: SecretStr
            vault: str

        EARLY, BEFORE = Early(), os.environ["BEFORE"]
        """,
    )
    project.write(
        "app.py",
        """
        import os
        import dotenv
        import early
        from pydantic import Field
        from pydantic_settings import BaseSettings
        from tracemask.recorder import agent, tool

        class Late(BaseSettings):
            limit: int = Field(validation_alias="late_limit")

        AFTER = os.getenv("AF" + "TER")

        @tool(rerun=True)
        def read():
            copy = dict(os.environ)
            return [os.environ.get("INSIDE"), "UNSET" in os.environ, copy["COPIED"], Late().limit]

        @agent
        def main():
            dotenv.load_dotenv()
            key = early.EARLY.signer.get_secret_value()
            return [read(), AFTER, early.BEFORE, early.EARLY.both, early.EARLY.db.port, os.getenv("FROM_FILE"), key]

        if __name__ == "__main__":
            main()
        """,
    )
    given = {"BEFORE": "1", "AFTER": "2", "INSIDE": "3", "COPIED": "4", "LATE_LIMIT": "5", "SHOP_BOTH": "variable"}
    run(project, **given, SHOP_DB__LOGIN=f"{SECRET}3", OTHER="not read")
    secrets = dict.fromkeys(["SHOP_SIGNER", "SHOP_VAULT", "SHOP_DB__LOGIN"], "credential-removed")
    assert settings(project) == given | secrets | {"UNSET": None, "FROM_FILE": "file", "SHOP_DB__PORT": "6000"}
    assert not holds(pack_recording(project.read()), SECRET)
    replays_exactly(project)


def test_a_secret_is_cut_from_the_setting_and_from_every_step(project):
    given = {
        "STRIPE_KEY": (f"{SECRET}a", "credential-removed"),
        "SECRET_KEY_BASE": (f"{SECRET}b", "credential-removed"),
        "DATABASE_URL": (f"postgresql://app:{SECRET}c@db/shop", "postgresql://app:credential-removed@db/shop"),
        "SENTRY_DSN": (f"https://{SECRET}d@errors.test/1", "https://credential-removed@errors.test/1"),
        "VAULT": (f'{{"user": "app", "password": "{SECRET}e"}}', '{"user": "app", "password": "credential-removed"}'),
        "SORT_KEY": ("created_at_2", "created_at_2"),
        "TOKEN_URL": ("https://login.test/oauth2/v1", "https://login.test/oauth2/v1"),
        "MAX_TOKENS": ("100000", "100000"),
    }
    project.write(
        "app.py",
        f"""
        import os
        from tracemask.recorder import agent

        VALUES = [os.environ[name] for name in {list(given)}]

        @agent
        def main(values):
            raise ValueError(str(values))

        main(VALUES)
        """,
    )
    run(project, status=1, **{name: value for name, (value, _) in given.items()})
    assert settings(project) == {name: stored for name, (_, stored) in given.items()}
    assert not holds(pack_recording(project.read()), SECRET)


def test_a_cached_setting_reaches_later_runs_but_none_of_a_lower_tier(project):
    project.write(
        "app.py",
        """
        import functools, os
        from tracemask.recorder import agent

        ward = functools.cache(lambda: os.environ["WARD"])

        @agent(tier="public")
        def greet():
            return "hello"

        @agent(tier="restricted")
        def main():
            return ward()

        if __name__ == "__main__":
            main(), greet(), main()
        """,
    )
    run(project, WARD="oncology")
    found = [settings(project, run.run_id) for run in project.reader().runs()]
    assert found == [{"WARD": "oncology"}, {}, {"WARD": "oncology"}]
    replays_exactly(project)


def test_a_scripts_missing_setting_is_missing_again(project):
    project.write("app.py", 'import os\nprint(os.environ["MODE"], os.environ["CRM_API_KEY"])\n')
    run(project, "-m", "tracemask.cli", "record", "app.py", status=1, MODE="fast")
    replays_exactly(project)


def test_a_failure_from_a_setting_is_not_fixed_by_a_comment(project):
    source = """
        import os
        from tracemask.recorder import agent, tool

        @tool(rerun=True)
        def refund():
            assert int(os.environ.get("LIMIT", 1000)) > 500

        @agent
        def main():
            refund()

        if __name__ == "__main__":
            main()
        """
    project.write("app.py", source)
    run(project, status=1, LIMIT="100")
    project.write("app.py", source + "# A comment.\n")
    assert project.cli("replay", "last", "--json").json["verdict"] == "reproduced"
    changed = project.cli("replay", "last", "--from", "2", "--result", '{"LIMIT": "900"}', status=1)
    assert "passed" in changed.text


CLOCK = """
    import datetime as dt, time
    from tracemask.recorder import agent, tool

    LOADED = dt.date.today()

    @tool
    def wait(since, note):
        MACHINE.shift(20)

    @agent
    def main():
        before = dt.datetime.now()
        wait(before - dt.timedelta(days=30), f"asked at {dt.datetime.now(dt.UTC).isoformat()} or {time.time()}")
        after = dt.datetime.now()
        return [LOADED, before.date(), after.date(), after.astimezone().utcoffset(), (after - before).seconds // 10]
    """


@pytest.mark.parametrize(("zone", "hours"), [("Asia/Singapore", 8), ("<-03>3", -3)])
def test_the_clock_and_the_time_zone_are_the_runs(project, zone, hours):
    project.write("app.py", CLOCK)
    driver = """
import datetime as dt, time_machine
machine = time_machine.travel(dt.datetime(2024, 2, 27, 23, 59, 50).timestamp()).start()
import app
app.MACHINE = machine
machine.shift(2 * 86400)
app.main()
"""
    run(project, "-c", driver, TZ=zone)
    *days, offset, tens = project.read().steps[0].output
    assert list(map(str, days)) == ["2024-02-27", "2024-02-29", "2024-03-01"]
    assert (offset.total_seconds(), tens) == (hours * 3600, 2)
    replays_exactly(project)
    project.write("app.py", CLOCK.replace("days=30", "days=30, seconds=5"))
    assert "input.since" in project.cli("replay", "last", "--json", status=1).json["first_difference"]


def test_random_numbers_and_uuids_are_the_runs_although_a_tool_that_drew_some_is_skipped(project):
    project.write(
        "app.py",
        """
        import secrets
        from random import gauss, random, sample
        from uuid import uuid4
        from pydantic import BaseModel, Field
        from tracemask.recorder import agent, tool

        class Ticket(BaseModel):
            id: object = Field(default_factory=uuid4)

        def draw():
            secrets.token_hex(16)
            return [random(), gauss(), sample(range(10**6), 700)[-1], uuid4(), Ticket().id]

        skipped, executed = tool(name="skipped")(draw), tool(name="executed", rerun=True)(draw)

        @agent
        def main():
            return [draw(), skipped(), draw(), executed(), draw()]

        if __name__ == "__main__":
            main()
        """,
    )
    run(project)
    assert [len(step.meta["uuids"]) for step in project.read().steps] == [6, 2, 2]
    replays_exactly(project)
