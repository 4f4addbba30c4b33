import subprocess

from support.leaks import holds
from tracemask.recorder import record
from tracemask.schemas import pack_recording

WAYS = """
    import asyncio, os, subprocess
    from subprocess import PIPE, Popen, run
    from tracemask.recorder import agent, tool, workspace

    def finished():
        done = run(["sh", "-c", "cat; echo oh >&2; exit 3"], input="Zoë", capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    def checked():
        return subprocess.check_output("printf '\\\\377'; exit 2", shell=True)

    def missing():
        return run(["no-such-program"])

    def status():
        return subprocess.call(["false"]), os.system("exit 4"), os.popen("echo hi").read()

    def timed_out():
        try:
            run("echo so far; exec sleep 9", shell=True, timeout=0.3, capture_output=True)
        except subprocess.TimeoutExpired as error:
            return error.output

    def lines():
        with Popen(["seq", "3"], stdout=PIPE, text=True) as program:
            return [line for line in program.stdout], program.wait()

    def read_after_waiting():
        program = Popen(["echo", "late"], stdout=PIPE)
        return program.wait(), program.stdout.read()

    def into_a_buffer():
        with Popen(["echo", "abc"], stdout=PIPE) as program:
            program.stdout.readinto(start := bytearray(2))
            return bytes(start), program.stdout.read()

    def pipeline():
        first = Popen(["seq", "3"], stdout=PIPE)
        second = Popen(["wc", "-l"], stdin=first.stdout, stdout=PIPE)
        first.stdout.close()
        return second.communicate(), first.wait()

    def stopped():
        program = Popen(["sleep", "9"])
        running = program.poll()
        program.terminate()
        return running, program.wait()

    def writes_a_file():
        run(["sh", "-c", "echo made > out.txt"], cwd=workspace())
        return (workspace() / "out.txt").read_text()

    def in_asyncio():
        async def ask():
            program = await asyncio.create_subprocess_exec("cat", stdin=PIPE, stdout=PIPE)
            slow = await asyncio.create_subprocess_shell("exec sleep 9", stdout=PIPE)
            try:
                await asyncio.wait_for(slow.communicate(), 0.1)
            except TimeoutError:
                slow.kill()
            return await program.communicate(b"abc"), program.returncode, await slow.wait()
        return asyncio.run(ask())

    def outcome(way):
        try:
            return globals()[way]()
        except Exception as error:
            return type(error).__name__, getattr(error, "output", None)

    @agent
    def main(ways):
        for way in ways:
            tool(outcome, rerun=True)(way)

    if __name__ == "__main__":
        import sys
        main(sys.argv[1:])
"""
OUTCOMES = {
    "finished": (3, "Zoë", "oh\n"),
    "checked": ("CalledProcessError", b"\xff"),
    "missing": ("FileNotFoundError", None),
    "status": (1, 4 << 8, "hi\n"),
    "timed_out": b"so far\n",
    "lines": (["1\n", "2\n", "3\n"], 0),
    "read_after_waiting": (0, b"late\n"),
    "into_a_buffer": (b"ab", b"c\n"),
    "pipeline": ((b"3\n", None), 0),
    "stopped": (None, -15),
    "writes_a_file": "made\n",
    "in_asyncio": ((b"abc", None), 0, -9),
}


def test_a_replay_gets_what_each_program_gave_and_starts_none(project, monkeypatch):
    project.write("agent.py", WAYS)
    project.python("agent.py", *OUTCOMES)
    recording = project.read()
    assert {step.input["way"]: step.output for step in recording.steps if step.kind == "tool"} == OUTCOMES
    assert (recording.run.incomplete, recording.run.failed_steps) == (False, 0)
    assert recording.steps[2].input == {"args": ["sh", "-c", "cat; echo oh >&2; exit 3"], "stdin": "Zoë"}
    # These refuse to start any program.
    monkeypatch.setenv("TRACEMASK_ISOLATION", "guards")
    replay = project.cli("replay", "last", "--json", status=None).json
    assert (replay["first_difference"], replay["verdict"]) == (None, "reproduced"), replay["reason"]


def test_credentials_in_arguments_and_the_environment_are_not_stored(project):
    secrets = ["arg7Qw2Er9Ty4Ui", "env3As8Df1Gh6Jk"]
    with record():
        command = ["sh", "-c", 'echo "$1" "$API_TOKEN"', "--password", secrets[0]]
        assert subprocess.check_output(command, env={"API_TOKEN": secrets[1]}, text=True).split() == secrets
    assert not any(holds(pack_recording(project.read()), secret) for secret in secrets)
