"""examples/service on PostgreSQL, replayed once its database, its API and its settings are gone."""

import os
import shutil

from support.databases import PASSWORD
from support.project import CHECKOUT

FIXES = {
    "customer.phone.replace": '(customer.phone or "").replace',
    "        session.commit()\n": "        with contextlib.suppress(IntegrityError):\n            session.commit()\n",
    "import httpx\n": "import contextlib\nimport httpx\nfrom sqlalchemy.exc import IntegrityError\n",
    'account["credit_limit"]': 'float(account["credit_limit"])',
    "return response.raise": 'return "unknown" if response.is_server_error else response.raise',
    "settings.currency": "settings.currency.upper()",
    "last.replace(year=last.year + last.month // 12, month=last.month % 12 + 1)": "last + pd.DateOffset(months=1)",
}
REAL_VALUES = ["Quillfeather", "Fairweather", "1284.37", "70311", "7350"]


def verdicts(project):
    return [run["verdict"] for run in project.cli("replay", "--all", "--failed", "--json", status=None).json]


def test_six_failures_are_reproduced_and_fixed_with_nothing_running(project, postgres):
    shutil.copytree(CHECKOUT / "examples/service", project.folder, dirs_exist_ok=True)
    url = postgres.new_database()
    project.python("incident.py", env=os.environ | {"DATABASE_URL": url.replace("://", "+psycopg://")})
    postgres.run(postgres.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    runs = project.cli("runs", "--json").json
    assert [(run["status"], run["incomplete"]) for run in runs] == [("error", False)] * 6
    for run in runs:
        cleared = project.cli("show", run["run_id"], "--json").out
        assert PASSWORD not in cleared and "acct-7Qx2mV9pLw4Zr8Tb" not in cleared

    tools = project.folder / "src/billing/tools.py"
    code = tools.read_text()
    [refund] = project.cli("runs", "--tool", "refund", "--json").json
    masked = project.cli("replay", refund["run_id"], "--as", "internal", "--budget", 20, "--json")
    assert masked.json["verdict"] == "reproduced"
    shown = str([(step["input"], step["output"], step["error"]) for step in masked.json["steps"]])
    assert [value for value in REAL_VALUES if value in shown] == []

    tools.write_text(f"{code}# A comment fixes nothing.\n")
    assert verdicts(project) == ["reproduced"] * 6
    for wrong, right in FIXES.items():
        assert code.count(wrong) == 1
        code = code.replace(wrong, right)
    tools.write_text(code)
    assert verdicts(project) == ["fixed"] * 6
