import pytest

from tracemask.schemas import Policy, closed, settings, stricter

OIDC = {"issuer": "https://id.example.com", "client_id": "viewer"}


def policy(**fields):
    return Policy.model_validate(fields)


def top(**rules):
    return {"tier": {"restricted": rules}}


def vault(tier, folder="/srv/vault", name="vault"):
    return {"destinations": {name: {"folder": folder, "tier": tier}}}


def oidc(**fields):
    return {"viewer": {"oidc": OIDC | fields}}


LOOSE_AND_STRICT = {
    "tier.restricted.retention": (top(retention="1y"), top(retention="30d")),
    "tier.restricted.lower_readers": (top(lower_readers="twin"), top(lower_readers="skeleton")),
    "tier.restricted.reasoning": (top(reasoning="intact"), top(reasoning="none")),
    "tier.restricted.release": (top(release="all"), top(release="shape")),
    "tier.restricted.confirmations": (top(confirmations=9), top(confirmations=0)),
    "tier.restricted.trusted_branches": (top(trusted_branches=["main", "dev"]), top(trusted_branches=["main"])),
    "people": ({"people": ["Ana Lim", "Ben Tan"]}, {"people": ["Ana Lim"]}),
    "unlabelled_sources": ({"unlabelled_sources": "allow"}, {"unlabelled_sources": "refuse"}),
    "destinations.vault.tier": (vault("restricted"), vault("internal")),
    "viewer.auditors": ({"viewer": {"auditors": ["ana", "ben"]}}, {"viewer": {"auditors": ["ana"]}}),
    "viewer.auditor_groups": ({"viewer": {"auditor_groups": ["dpo"]}}, {"viewer": {"auditor_groups": []}}),
    "viewer.oidc.users.ana": (oidc(users={"ana": "restricted"}), oidc(users={"ana": "internal"})),
    "viewer.oidc.groups.eng": (oidc(groups={"eng": "restricted"}), oidc(groups={"eng": "public"})),
    "wording.errors": ({"wording": {"errors": ["no {}"]}}, {"wording": {"errors": []}}),
    "wording.fields": ({"wording": {"fields": ["a", "b"]}}, {"wording": {"fields": ["b"]}}),
    "wording.values": ({"wording": {"values": ["a", "b"]}}, {"wording": {"values": ["a"]}}),
    "wording.prompts": ({"wording": {"prompts": ["0" * 64]}}, {"wording": {"prompts": []}}),
}
OF_THE_HOST = {"sandbox_minimum_minutes", "viewer.url", "viewer.code"}


def test_every_setting_has_its_case():
    every = {name for name in settings(policy()) if not name.startswith("tier.") or "restricted" in name}
    assert every - set(LOOSE_AND_STRICT) - OF_THE_HOST == {"tiers", "viewer.oidc"}


@pytest.mark.parametrize("name", LOOSE_AND_STRICT)
def test_the_stricter_value_wins_whichever_file_has_it(name):
    loose, strict = (policy(**fields) for fields in LOOSE_AND_STRICT[name])
    for whole in (False, True):
        for pair in [(loose, strict), (strict, loose)]:
            assert settings(stricter(*pair, whole=whole)) == settings(strict)
    for store in (loose, strict):
        assert settings(stricter(store, policy())) == settings(store)


def test_a_keyring_cannot_add_what_the_store_lacks():
    added = {"wording": {"values": ["HIV"]}, "people": ["Data Team"]} | vault("restricted") | oidc()
    found = stricter(policy(), policy(**added, **top(reasoning="intact", trusted_branches=["mine"])))
    assert found.destinations["vault"].tier == "public"
    assert settings(found.model_copy(update={"destinations": {}})) == settings(policy())
    own_entry = policy(**oidc(users={"eve": "restricted"}))
    assert stricter(policy(**oidc()), own_entry).viewer.oidc.users == {}


def test_a_destination_is_not_moved_or_raised_under_another_name():
    store = policy(**vault("internal"))
    assert stricter(store, policy(**vault("internal", "/tmp/mine"))).destinations == store.destinations
    inside = stricter(store, policy(**vault("restricted", "/srv/vault/mine", "mine")))
    assert inside.destinations["mine"].tier == "public"
    same = stricter(store, policy(**vault("restricted", "/srv/vault/", "mine")))
    assert same.destinations["mine"].tier == "internal"
    assert stricter(store, policy(**vault("internal", "/tmp/mine")), whole=True).destinations["vault"].tier == "public"


def test_two_lists_of_people_with_nobody_in_common_do_not_admit_everyone():
    store, own = policy(people=["Ana Lim"]), policy(people=["Eve Ong"])
    assert stricter(store, own).people == stricter(own, store, whole=True).people == ("Ana Lim",)


def test_a_closed_policy_lets_nothing_out_and_keeps_the_rules_for_recording():
    found = closed(policy(people=["Ana Lim"], wording={"fields": ["a"]}, **vault("restricted"), **top(retention="9d")))
    assert {found.rules(tier).lower_readers for tier in found.tiers} == {"skeleton"}
    assert (found.destinations["vault"].tier, found.wording.fields) == ("public", ())
    assert (found.people, found.rules("restricted").retention) == (("Ana Lim",), "9d")
