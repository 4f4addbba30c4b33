"""An airline support agent: an ordinary tool-calling loop on the `openai` client."""

import json

import desk
import openai
from bookings import Bookings

from tracemask.recorder import agent


@agent(name="airline", manifest="manifest.toml")
def support(policy: str) -> None:
    client = openai.OpenAI()
    bookings = Bookings()
    tools = {
        "book_reservation": bookings.book_reservation,
        "update_reservation_flights": bookings.update_reservation_flights,
        "update_reservation_baggages": bookings.update_reservation_baggages,
    }
    messages: list = [{"role": "system", "content": policy}]
    while said := desk.customer_says():
        messages.append({"role": "user", "content": said})
        while True:
            reply = client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message
            messages.append(reply.model_dump(exclude_none=True))
            for call in reply.tool_calls or []:
                name = call.function.name
                result = (tools.get(name) or desk.TOOLS[name])(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
            if not reply.tool_calls:
                break
