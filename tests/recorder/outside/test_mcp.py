"""The real `mcp` client and server."""

import socket
import subprocess
import sys

import pytest

from support.leaks import holds
from tracemask.schemas import pack_recording

SERVER = """
    import socket, sys, uvicorn
    from mcp.server import MCPServer

    server = MCPServer("ledger", log_level="CRITICAL")

    @server.tool()
    def balance(name: str) -> str:
        return "7,318.25"

    @server.tool()
    def sign_in() -> str:
        return '{"access_token": "mcp5Tg8Yh2Uj6Ik"}'

    if sys.argv[1:]:
        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
"""
AGENT = """
    import asyncio, contextlib, sys
    from mcp import Client, ClientSession, MCPError, StdioServerParameters, stdio_client
    from tracemask.recorder import agent

    @contextlib.asynccontextmanager
    async def over_stdio():
        server = StdioServerParameters(command=sys.executable, args=["../server.py"])
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            yield session

    @agent(tier="restricted")
    async def main(name):
        async with CONNECT as client:
            await client.list_tools()
            with contextlib.suppress(MCPError):
                await client.read_resource("ledger://absent")
            await client.call_tool("sign_in")
            result = await client.call_tool("balance", {"name": name})
        return float(result.content[0].text)

    if __name__ == "__main__":
        asyncio.run(main(sys.argv[1]))
"""


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_requests_are_steps_and_replay_with_no_server(project, transport):
    server = project.write("../server.py", SERVER)
    if transport == "stdio":
        project.write("agent.py", AGENT.replace("CONNECT", "over_stdio()"))
        project.python("agent.py", "Marchetti", status=1)
    else:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port, fd = listener.getsockname()[1], listener.fileno()
            project.write("agent.py", AGENT.replace("CONNECT", f"Client('http://127.0.0.1:{port}/mcp')"))
            with subprocess.Popen([sys.executable, server, str(fd)], pass_fds=[fd]) as serving:
                try:
                    project.python("agent.py", "Marchetti", status=1)
                finally:
                    serving.kill()
    server.unlink()
    recording = project.read()
    opening = ["start", "initialize"] if transport == "stdio" else ["server/discover"]
    assert [step.name for step in recording.steps[1:]] == [
        *opening,
        "tools/list",
        "resources/read",
        *["tools/call"] * 2,
    ]
    assert not holds(pack_recording(recording), "mcp5Tg8Yh2Uj6Ik")
    assert (recording.run.incomplete, recording.steps[0].error_type) == (False, "ValueError")
    if transport == "stdio":
        assert project.cli("replay", "last", "--json").json["verdict"] == "reproduced"
    else:
        assert "reproduced" in project.cli("twin", "last", "--as", "internal").out
    assert not any(holds(pack_recording(project.read(clearance="internal")), m) for m in ("Marchetti", "7,318.25"))
