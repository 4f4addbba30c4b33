"""One run of the airline example. benchmarks/twins.py measures all of them."""

import json
import shutil

from support.leaks import holds
from support.project import CHECKOUT, shared_data


def test_the_first_failed_conversation_is_reproduced_without_its_customer(project):
    data = shared_data("tau-bench")
    shutil.copytree(CHECKOUT / "examples/airline", project.folder, dirs_exist_ok=True)
    project.python("record.py", data, "--failed", "--limit", 1)
    (customer,) = {step.input["user_id"] for step in project.read().steps if step.name == "get_user_details"}
    project.cli("twin", "last", "--as", "internal", "-o", "twin.tmbundle")
    result = project.cli("replay", "twin.tmbundle", "--json").json
    assert result["verdict"] == "reproduced"
    assert {step["executed"] for step in result["steps"] if step["status"] == "error"} == {True}
    user = json.loads((data / "users.json").read_text())[customer]
    bundle = (project.folder / "twin.tmbundle").read_bytes()
    assert not [secret for secret in (customer, user["email"], *user["payment_methods"]) if holds(bundle, secret)]
