"""examples/service on PostgreSQL, replayed once its database, its API and its settings are gone."""

import os
import shutil

from support.databases import PASSWORD
from support.leaks import holds
from support.project import CHECKOUT, git

FIXES = {
    "customer.phone.replace": '(customer.phone or "").replace',
    "        session.commit()\n": "        with contextlib.suppress(IntegrityError):\n            session.commit()\n",
    "import httpx\n": "import contextlib\nimport httpx\nfrom sqlalchemy.exc import IntegrityError\n",
    'account["credit_limit"]': 'float(account["credit_limit"])',
    "return response.raise": 'return "unknown" if response.is_server_error else response.raise',
    "settings.currency": "settings.currency.upper()",
    "last.replace(year=last.year + last.month // 12, month=last.month % 12 + 1)": "last + pd.DateOffset(months=1)",
}
REAL_VALUES = ["Quillfeather", "Fairweather", "6555 0142", "1284.37", "2961.83", "7350.00", "2026-01-31"]
CAUSES = {
    "contact_card": "phone` is null",
    "refund": "(sql INSERT): it is answered with UniqueViolation",
    "credit_left": "`body.credit_limit` is a number like 9999.99, as text",
    "open_disputes": "(http GET): it is answered with status 500",
    "invoice_total": "`CURRENCY` is 'sgd', which the code has in another spelling",
    "next_invoice_date": "on a 31st before a shorter month",
}


def test_six_failures_are_reproduced_and_fixed_on_mocks_with_nothing_running(project, postgres, monkeypatch):
    shutil.copytree(CHECKOUT / "examples/service", project.folder, dirs_exist_ok=True)
    git("init", "-q")
    git("add", "src")
    git("commit", "-qm", "Deploy")
    deployed, url = git("rev-parse", "HEAD"), postgres.new_database()
    project.python("incident.py", env=os.environ | {"DATABASE_URL": url.replace("://", "+psycopg://")})
    postgres.run(postgres.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
    tools = project.folder / "src/billing/tools.py"
    code = f"# A comment fixes nothing.\n{tools.read_text()}"
    tools.write_text(code)
    git("commit", "-qam", "Deploy again")

    runs = project.cli("runs", "--json").json
    assert [(run["status"], run["incomplete"]) for run in runs] == [("error", False)] * 6
    for run in runs:
        cleared = project.cli("show", run["run_id"], "--json").out
        assert PASSWORD not in cleared and "acct-7Qx2mV9pLw4Zr8Tb" not in cleared
    project.cli("twin", "--failed", "--as", "internal")
    waiting = project.cli("review", "--json").json["waiting"]
    facts = [value["fact"] for item in waiting for value in item["real_values"]]
    for tool in ("invoice_total", "next_invoice_date"):
        assert [fact for fact in facts if CAUSES[tool] in fact], tool
    for item in waiting:
        project.cli("review", "approve", item["run_id"])

    project.cli("keys", "issue", "--clearance", "internal", "-o", project.root / "ben")
    monkeypatch.setenv("TRACEMASK_KEYS", str(project.root / "ben"))
    for tool, cause in CAUSES.items():
        [run] = project.cli("runs", "--tool", tool, "--json").json
        done = project.cli("replay", run["run_id"], "--json")
        found = done.json
        assert (found["verdict"], found["checked_on"]) == ("reproduced", "mocks"), tool
        assert (found["commit"], found["changed_files"]) == (deployed, ["src/billing/tools.py"])
        assert cause in "{where}: {what}".format(**found["cause"][0])
        assert [value for value in REAL_VALUES if holds(done.out.encode(), value)] == []

    for wrong, right in FIXES.items():
        assert code.count(wrong) == 1
        code = code.replace(wrong, right)
    tools.write_text(code)
    assert [run["verdict"] for run in project.cli("replay", "--all", "--failed", "--json").json] == ["fixed"] * 6
