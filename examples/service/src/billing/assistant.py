import json

from openai import OpenAI

from tracemask.recorder import agent

from .tools import TOOLS

client = OpenAI()
BY_NAME = {function.__name__: function for function in TOOLS}
NUMBER = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
DEFINITIONS = [
    {"type": "function", "function": {"name": name, "description": function.__doc__, "parameters": NUMBER}}
    for name, function in BY_NAME.items()
]


@agent
def answer(question: str) -> str:
    messages = [{"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model="gpt-5", messages=messages, tools=DEFINITIONS).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            result = BY_NAME[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
