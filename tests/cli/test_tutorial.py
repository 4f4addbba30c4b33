"""Follows docs/tutorial.md as a reader would: saves its files, applies its edit, and runs its commands in order."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from support.leaks import files_holding, holds
from support.project import CHECKOUT

# A code block, with the last paragraph before it, which names the file that it is for.
BLOCK = re.compile(r"^([^\n]*)\n\n```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SECRETS = ("Marisol", "Quintero", "Tobias", "Lindqvist", "1,284.75")


def run_and_compare(command, claimed):
    """Each line that the page shows must be in the output, in which `...` matches anything."""
    program, *arguments = shlex.split(command, comments=True)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=variables,
        timeout=600,
    )
    assert done.returncode == (1 if command.endswith("# fails") else 0), f"{command}\n{done.stdout}"
    for line in claimed:
        assert re.search(".*".join(map(re.escape, line.split("..."))), done.stdout), f"{command}\n{done.stdout}"
    return done.stdout


def test_the_tutorial_goes_as_it_says(project):
    page = (CHECKOUT / "docs/tutorial.md").read_text()
    blocks, outputs = BLOCK.findall(page), []
    assert len(blocks) == page.count("```") / 2
    for introduction, language, text in blocks:
        if language == "console":
            for session in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, *claimed = session.splitlines()
                outputs.append((command, run_and_compare(command, claimed)))
            continue
        (name,) = re.findall(r"`(.+?)`", introduction)
        if language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            before = (project.folder / name).read_text()
            assert before.count(old) == 1
            text = before.replace(old, new)
        project.write(name, text)

    assert all(secret in (project.folder / "invoices.csv").read_text() for secret in SECRETS)
    masked = [output for command, output in outputs if re.search("--as internal|tmbundle|regress|pytest", command)]
    assert masked
    for secret in SECRETS:
        assert not any(holds(data, secret) for data in [*masked, (project.folder / "failure.tmbundle").read_bytes()])
        assert files_holding(secret, project.folder / "tests", project.store) == []
