"""Signing in through an OIDC provider on loopback, in a real browser."""

import json
import os
import urllib.request

import oidc_provider_mock
from playwright.sync_api import expect

from support.leaks import holds
from support.viewer import MARKERS, Tab, chromium, record_failure, viewing

POLICY = """
[viewer]
code = [{code}]
auditor_groups = ["security"]
[viewer.oidc]
issuer = "{issuer}"
client_id = "tracemask"
[viewer.oidc.groups]
engineering = "internal"
security = "restricted"
"""


def test_groups_decide_the_clearance_and_an_unknown_person_sees_nothing(project):
    run = record_failure(project)
    policy = project.reader().store.keyring.folder / "policy.toml"
    env = os.environ | {"TRACEMASK_OIDC_SECRET": "not-a-real-secret"}
    with oidc_provider_mock.run_server_in_thread() as provider:
        issuer = f"http://localhost:{provider.server_port}"
        for name, groups in {"ben": ["engineering", "choir"], "eve": ["choir"]}.items():
            claims = json.dumps({"email": f"{name}@example.com", "groups": groups}).encode()
            request = urllib.request.Request(
                f"{issuer}/users/{name}", claims, {"content-type": "application/json"}, method="PUT"
            )
            urllib.request.urlopen(request).close()
        policy.write_text(policy.read_text() + POLICY.format(code=json.dumps(str(project.folder)), issuer=issuer))

        def sign_in(tab, name):
            tab.load("/?show=failed")
            tab.page.get_by_role("button", name="Sign in with your company account").click()
            tab.page.locator("input[name=sub]").fill(name)
            tab.click("Authorize", "button")

        with viewing(project.root, env=env) as server, chromium() as browser:
            assert server.links == []
            with Tab.open(browser, server.url) as tab:
                sign_in(tab, "eve")
                tab.go(f"/?run={run}")
                assert "eve@example.com has no clearance here" in tab.text
                assert not holds(b"\n".join(tab.frames), "billing")

            with Tab.open(browser, server.url) as tab:
                sign_in(tab, "ben")
                expect(tab.page.get_by_role("radio", name="Failed")).to_be_checked()
                expect(tab.page.get_by_role("link", name="Audit")).to_have_count(0)
                tab.click("billing")
                tab.click("Replay", "button")
                assert "Reproduced" in tab.text and "Mocks, not the real data" in tab.text
                assert not any(holds(b"\n".join(tab.frames), marker) for marker in MARKERS.values())

                policy.write_text(policy.read_text().replace('engineering = "internal"', ""))
                tab.click("Steps")
                assert "has no clearance here" in tab.text and "billing" not in tab.text

    query = "SELECT who, decision FROM audit WHERE action = 'sign in' ORDER BY time"
    assert project.cli("sql", query, "--json").json == [
        {"who": "eve@example.com", "decision": "refused"},
        {"who": "ben@example.com", "decision": "allowed"},
    ]
