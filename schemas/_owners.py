"""Whether a mount's owner is a named person.

Without a list of people this can only go by words. A policy's `people` makes it exact.
"""

import re
from collections.abc import Sequence

# One of these is enough.
_GROUP_WORDS = """
    admin administrator administrators admins anonymous changeme committee corp department dept devops division
    everyone fixme group helpdesk inc llc ltd mailbox nobody none noreply office oncall ops org placeholder postmaster
    pte secops squad sre sysadmin taskforce tba tbc tbd team teams todo unassigned unit unknown webmaster xxx
"""
# Some of these are also names (Dev Patel, Tom Sales), so they count only when there is no other word.
_ROLE_WORDS = """
    abuse account accounting accounts agent ai alerts all analyst analysts analytics and app apps assurance audit
    automation backend bi billing board bot business call care center centre ceo cfo chief ci cio ciso claims cloud
    company compliance contact controller core council credit crm cto custodian customer customers data database dba
    default desk dev developer developers devs director dl do dpo duty eng engineer engineering engineers enquiries
    finance fraud frontend general governance growth head hello help hr human info information infosec infra
    infrastructure inquiries intelligence internal it lab labs lead leads learning legal list machine mail maintainer
    maintainers management manager managers marketing me ml mlops na name no not notifications null of officer on
    operations operator owner owners payments payroll people platform privacy procurement prod product production
    project protection qa quality records recruiting reply reporting research resources risk root sales science
    scientist scientists security service services shared someone staff steward stewards success support svc system
    systems tech technology test the treasury user users warehouse your
"""
_GROUP, _ROLE = frozenset(_GROUP_WORDS.split()), frozenset(_ROLE_WORDS.split())
_ADDRESS = re.compile(r"[^\s<>(),;@]+@[^\s<>(),;@]+")


def name_and_address(owner: str) -> tuple[str, str]:
    """Each in lower case, and empty if it is not given."""
    address = _ADDRESS.search(owner)
    name = re.sub(r'[<>()"]', " ", _ADDRESS.sub(" ", owner))
    return " ".join(name.split()).casefold(), address[0].casefold() if address else ""


def _is_role(text: str) -> bool:
    words = set(re.findall(r"[^\W\d_]+", text))
    return bool(words & _GROUP or (words and words <= _ROLE)) or any(w.endswith(("team", "admins")) for w in words)


def same_person(owner: str, other: str) -> bool:
    """Whatever both give must agree, and they must have something in common."""
    pairs = [(a, b) for a, b in zip(name_and_address(owner), name_and_address(other), strict=True) if a and b]
    return bool(pairs) and all(a == b for a, b in pairs)


def owner_problem(owner: str, people: Sequence[str]) -> str | None:
    """Why this is no owner, in words that follow `the owner`. None if it is one."""
    name, address = name_and_address(owner[:400])
    if len(owner) > 200 or owner.count("@") > 1 or re.search(r"[;&\x00-\x1f]| and ", name):
        return "must be one person"
    if _is_role(address.partition("@")[0]) or name.startswith("#") or re.match("@.*/", name):
        return "is a team or role address, not a person"
    if people:
        return None if any(same_person(owner, person) for person in people) else "is not one of the policy's people"
    unnamed = not address and (name == "n/a" or not any(char.isalpha() for char in name))
    return "is a team, role or placeholder, not a person" if unnamed or _is_role(name) else None
