"""Which names stand for a credential."""

import functools
import re

NAME_PARTS = "pass pwd secret key token auth cookie credential sig jwt code sess assertion".split()  # noqa: SIM905
"""Every name that this module knows has one of these in it."""

_ALWAYS = re.compile(
    r"(?:passw(?:or)?d|passphrase|passcode|pwd|secret(?:string|binary)?|assertion|codeverifier|amzsignature"
    r"|(?:api|access|secret|private|account|subscription|license|signing|encryption|master|app|auth)key"
    r"|(?:access|refresh|auth|api|bearer|session|security|private|[cx]srf|^id)token)\d?$"
)
# These also name data: a prior authorization, a letter's signature, a word of a sentence.
_SOMETIMES = re.compile(
    r"(?:token|signature|^sig|jwt|auth|authorization|authentication|cookies?|credentials?|secrets|passwords|apikeys|accesskeyid"
    r"|(?:^|db|user|smtp)pass|jsessionid|phpsessid)$"
)
# A place in a listing, or what makes a write happen once.
_BOOKMARK = re.compile(r"(?:page|next|continuation|pagination|cursor|sync|idempotency|progress|request)token$")
_IN_A_QUERY = re.compile(r"key|code|sessionid")
_HEADER = re.compile(
    r"auth(?!or(?!i[sz]))|cookie|api-?key|secret|(?<!allow-)credential|signature|passw|token$|session"
    r"|(?<!idempotency)-key$"
)


@functools.lru_cache(maxsize=4096)
def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name[-64:].lower())


@functools.lru_cache(maxsize=4096)
def may_name_credential(name: str) -> bool:
    letters = _letters(name)
    return bool(_ALWAYS.search(letters) or _SOMETIMES.search(letters)) and not _BOOKMARK.search(letters)


def is_credential(name: str, value: str, *, in_query: bool = False) -> bool:
    """Whether a field, parameter or variable of this name and value is one. An empty one is not: it explains a 401."""
    if not may_name_credential(name):
        return in_query and len(value) >= 20 and looks_random(value) and bool(_IN_A_QUERY.fullmatch(_letters(name)))
    if _letters(name) in ("pwd", "oldpwd") and value.startswith("/"):
        return False
    if in_query or _ALWAYS.search(_letters(name)):
        return bool(value)
    # The last word, since a scheme may come first.
    words = value.split(maxsplit=2)
    return bool(words) and (looks_random(words[-1]) or ("cookie" in _letters(name) and "=" in value))


def looks_random(value: str) -> bool:
    """Whether it is more than a word or a phrase."""
    if len(value) < 6 or any(map(str.isspace, value[:200])):
        return False
    return len(value) >= 16 or not value.replace("_", "").replace("-", "").isalpha()


@functools.lru_cache(maxsize=1024)
def is_credential_header(name: str) -> bool:
    """`name` is in lower case."""
    return bool(_HEADER.search(name)) and not _BOOKMARK.search(_letters(name))
