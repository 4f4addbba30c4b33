"""Writes proposals as the policy's `[wording]` section."""

from ...schemas import ApprovedWording
from ._proposals import Proposals


def policy_section(proposals: Proposals, approved: ApprovedWording) -> str:
    """With what is approved already, so that it can replace the section. Rare templates are commented out."""
    lists = {
        "errors": (approved.errors, proposals.errors),
        "fields": (approved.fields, proposals.fields),
        "values": (approved.values, proposals.values),
        "prompts": (approved.prompts, proposals.prompts),
    }
    lines = ["[wording]"]
    for name, (old, new) in lists.items():
        items = [f"    {_quoted(text)}," for text in (*old, *(proposal.text for proposal in new))]
        if name == "errors":
            items += [f"    # {_quoted(proposal.text)}," for proposal in proposals.rare_errors]
        lines += [f"{name} = [", *items, "]"] if items else []
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """Invisible characters are escaped too, since the owner must see all that they approve."""
    escapes = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
    return '"' + "".join(escapes.get(c) or (c if c.isprintable() else f"\\U{ord(c):08x}") for c in text) + '"'
