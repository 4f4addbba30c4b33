"""Stands in for the customer and for the airline's other systems, by playing back one recorded conversation."""

from tracemask.recorder import tool

conversation: list[dict] = []
"""The messages still to come. record.py fills it, and its model takes its turns from it too."""


def next_message(role):
    while conversation and conversation[0]["role"] != role:
        conversation.pop(0)
    return conversation.pop(0) if conversation else {}


@tool
def customer_says():
    """None once the customer has nothing more for the agent to answer."""
    said = next_message("user")
    return said["content"] if conversation else None


def _played_back(name):
    @tool(name=name)
    def function(**arguments):
        return next_message("tool")["content"]

    return function


TOOLS = {
    name: _played_back(name)
    for name in (
        "calculate",
        "cancel_reservation",
        "get_reservation_details",
        "get_user_details",
        "list_all_airports",
        "search_direct_flight",
        "search_onestop_flight",
        "send_certificate",
        "think",
        "transfer_to_human_agents",
        "update_reservation_passengers",
    )
}
