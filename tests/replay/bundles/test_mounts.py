"""Bundles of twins that keep a real mount."""

import dataclasses
import hashlib
import io
import json
import shutil

import pytest

from support.leaks import files_holding
from tracemask.replay.export import download_bundle, save_bundle
from tracemask.replay.runner import make_twin

AGENT = """
    from tracemask.recorder import agent, tool, workspace

    @tool(rerun=True)
    def page(desk):
        rows = (workspace() / "cases.csv").read_text().splitlines()
        return rows[len(rows)]

    @agent(manifest="manifest.toml")
    def main():
        page((workspace() / "desks.csv").read_text().split()[-1][::-1])

    if __name__ == "__main__":
        main()
"""
DESKS = "desk\nQuillfeather-8123\n"
MARKERS = ("Quillfeather", "rehtaeflliuQ", "Wilhelmina")
TWIN = ("twin", "last", "--as", "internal", "-o")


@pytest.fixture
def failed(project):
    project.write("agent.py", AGENT)
    project.write("data/desks.csv", DESKS)
    project.write("data/cases.csv", "name\nWilhelmina\n")
    project.manifest({"desks.csv": "internal", "cases.csv": "restricted"})
    project.python("agent.py", status=1)
    return project


def fix(project):
    project.write("agent.py", AGENT.replace("rows[len(rows)]", "rows[-1]"))


def found_in(folder):
    return [marker for marker in MARKERS if files_holding(marker, folder)]


def test_a_destination_of_the_mounts_tier_gets_a_whole_bundle_with_a_label(failed):
    team = failed.root / "team"
    with open(failed.reader().store.keyring.folder / "policy.toml", "a") as policy:
        policy.write(f'\n[destinations.team]\nfolder = "{team}"\ntier = "internal"\n')
    assert "has its label beside it" in failed.cli(*TWIN, team / "f.tmbundle").err
    label = json.loads((team / "f.tmbundle.label.json").read_text())
    assert (label["tier"], label["sha256"]) == (
        "internal",
        hashlib.sha256((team / "f.tmbundle").read_bytes()).hexdigest(),
    )
    assert found_in(team) == ["Quillfeather", "rehtaeflliuQ"]
    assert "bundle to team" in failed.cli("audit").out
    assert f"write it to {team}" in failed.cli(*TWIN, "f.tmbundle").err
    shutil.rmtree("data")
    assert failed.cli("replay", team / "f.tmbundle", "--json").json["verdict"] == "reproduced"

    failed.cli("twin", "last", "--as", "public", "-o", team / "f.tmbundle")
    assert ([path.name for path in team.iterdir()], found_in(team)) == (["f.tmbundle"], [])


def test_elsewhere_the_bundle_lacks_the_mount_and_what_was_computed_from_it(failed):
    bundle = failed.root / "anywhere/f.tmbundle"
    said = failed.cli(*TWIN, bundle, "--json").err
    assert "without desks.csv (internal)" in said and "add a folder of tier internal" in said
    assert (list(bundle.parent.iterdir()), found_in(bundle.parent)) == ([bundle], [])

    result = failed.cli("replay", bundle, "--json").json
    assert (result["verdict"], result["first_difference"]) == ("reproduced", None)
    fix(failed)
    assert failed.cli("replay", bundle, "--json").json["verdict"] == "fixed"
    data = bundle.read_bytes()
    at = data.index(b"locked") + 80
    bundle.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    assert "damaged" in failed.cli("replay", bundle, status=2).err

    bundle.write_bytes(data)
    failed.write("data/desks.csv", DESKS.replace("8123", "8124"))
    said = failed.cli("replay", bundle, status=2).err
    assert "without desks.csv" in said and hashlib.sha256(DESKS.encode()).hexdigest() in said


def test_regress_writes_only_a_test_that_can_work(failed):
    shutil.move("data", failed.root / "data")
    assert "would need desks.csv (internal)" in failed.cli("regress", "last", "--as", "internal", status=3).err
    assert not (failed.folder / "tests").exists()

    failed.write("fixtures/copy.csv", DESKS)
    failed.cli("regress", "last", "--as", "internal")
    assert found_in(failed.folder / "tests") == []
    assert "needs desks.csv" in next(failed.folder.glob("tests/*.py")).read_text()
    fix(failed)
    assert "1 passed" in failed.python("-m", "pytest", "-q", "tests").out


def test_a_mount_with_invented_records_counts_as_real(failed):
    reader = failed.reader("internal")
    twin = make_twin(reader, "last")
    twin.files = [
        dataclasses.replace(file, sha256=None, meta={"extended": True}) if file.name == "desks.csv" else file
        for file in twin.files
    ]
    bundle = failed.root / "anywhere/f.tmbundle"
    assert "cannot be replayed" in save_bundle(reader, twin, bundle)[0]
    assert found_in(bundle.parent) == []
    assert "your copy will not do" in failed.cli("replay", bundle, status=2).err


def test_a_download_counts_as_the_lowest_tier(failed):
    reader, data = failed.reader("internal"), io.BytesIO()
    (notice,) = download_bundle(reader, make_twin(reader, "last"), [failed.folder], data)
    assert "without desks.csv (internal)" in notice
    assert found_in(failed.write("downloads/f.tmbundle", data.getvalue()).parent) == []
    assert failed.cli("replay", "downloads/f.tmbundle", "--json").json["verdict"] == "reproduced"
