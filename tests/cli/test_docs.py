"""The docs against the product."""

import os
import re
import runpy
import shlex

import pytest
import typer

from support.project import CHECKOUT
from tracemask.cli._main import load
from tracemask.recorder.testing import ScriptedModel

PACKAGES = ("schemas", "recorder", "replay", "viewer", "cli")
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md")), *sorted(CHECKOUT.glob("examples/*/README.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def test_the_readme_names_every_command_and_page():
    readme = PAGES[0].read_text()
    assert [name for name in typer.main.get_command(load()).commands if f"`{name}`" not in readme] == []
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_ci_calls_the_readmes_test_command():
    (command,) = [line for block in blocks(PAGES[0], "sh") for line in block.splitlines() if "bin/pytest" in line]
    assert command in (CHECKOUT / ".ci/run").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_commands_and_options_exist(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
    for line in (line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()):
        words, command = shlex.split(line, comments=True), typer.main.get_command(load())
        if words[:1] == ["tracemask"]:
            command = command.commands[words[1]]
            command = getattr(command, "commands", {}).get("".join(words[2:3]), command)
            options = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
            assert {word for word in words if re.fullmatch(r"--?[a-z-]+", word)} <= options | {"--help"}, line


def test_the_first_example_of_recording_runs_and_replays(project):
    page = CHECKOUT / "docs/recording.md"
    project.write("billing.py", blocks(page, "python")[0])
    project.write("manifest.toml", blocks(page, "toml")[0])
    project.write("data/customers.csv", "name,amount\nAna,12.50\nBen,7.25\n")
    with ScriptedModel(["It is fine."]) as model:
        variables = os.environ | {"OPENAI_BASE_URL": f"{model.url}/v1"}
        project.python("-c", "import billing; billing.main('Is it fine?')", env=variables)
    assert project.read().run.tier == "restricted"
    assert project.cli("replay", "last", "--as", "internal", "--json").json["verdict"] == "reproduced"


def test_the_generated_references_are_current():
    generator = runpy.run_path(str(CHECKOUT / "docs/generate.py"))
    stale = [name for name, text in generator["pages"]().items() if (CHECKOUT / "docs" / name).read_text() != text]
    assert stale == [], "Run `python docs/generate.py`, and commit what it writes."


def test_the_python_reference_has_every_module_with_public_names():
    paths = [path for package in PACKAGES for path in (CHECKOUT / package).rglob("*.py")]
    public = [path for path in paths if re.search("^__all__ =", path.read_text(), re.MULTILINE)]
    names = {".".join(path.relative_to(CHECKOUT).with_suffix("").parts).removesuffix(".__init__") for path in public}
    assert names == set(re.findall(r"^## tracemask\.(.*)", (CHECKOUT / "docs/python.md").read_text(), re.MULTILINE))


def test_the_architecture_page_has_every_folder_and_no_other():
    (tree,) = blocks(CHECKOUT / "docs/architecture.md", "text")
    shown, parents = set(), []
    for line in tree.splitlines():
        indent, name = re.match(r"( *)(\w+)/", line).groups()
        parents[len(indent) // 2 :] = [name]
        # A folder's line also names, as `name/`, those of its subfolders that have no line of their own.
        shown |= {"/".join(parents), *("/".join([*parents, inner]) for inner in re.findall(r"([a-z_]+)/", line)[1:])}
    faces = [path for package in PACKAGES for path in (CHECKOUT / package).rglob("__init__.py")]
    assert shown == {str(path.parent.relative_to(CHECKOUT)) for path in faces}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_the_source_paths_that_a_page_names_exist(page):
    paths = re.findall(rf"(?<![\w/.-])(?:{'|'.join(PACKAGES)}|benchmarks|tests(?=/\w+/))/[\w/]+\.py", page.read_text())
    to_be_written = {"recorder/providers/_parrot.py", "replay/mocks/formats/_tally.py"}  # by the reader of extending.md
    assert [path for path in set(paths) - to_be_written if not (CHECKOUT / path).exists()] == []
