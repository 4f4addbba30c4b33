import gzip
import json
from pathlib import Path

import jsonschema
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.perimeter import add_policy
from support.project import CHECKOUT, OWNER
from tracemask.recorder.gates._manifests import review_manifest
from tracemask.recorder.gates.checking import _inspection
from tracemask.recorder.store._store import open_store
from tracemask.schemas import BadInput, Mount
from tracemask.schemas._documents import Unreadable, parse
from tracemask.schemas._manifest import json_schema
from tracemask.schemas._policy import Policy
from tracemask.schemas._retention import retention_seconds

ENTRY = {"source": "a.csv", "tier": " Restricted ", "retention": "30 days", "owner": "José Lim"}
TEXTS = {
    "toml": 'tier = "Internal"\n\n[[mounts]]\n' + "".join(f'{k} = "{v}"\n' for k, v in ENTRY.items()),
    "yaml": "tier: Internal\n\nmounts:\n  -\n" + "".join(f"    {k}: {v}\n" for k, v in ENTRY.items()),
    "json": json.dumps({"tier": "Internal", "mounts": [ENTRY]}, indent="\t", ensure_ascii=False),
}
SAVINGS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "pasted": lambda text: text.replace("    ", "\xa0" * 4).replace(" = ", "\xa0=\xa0").encode(),
    "blank lines": lambda text: ("\n\n" + text.replace("\n", "\n \n")).encode(),
}
NRIC, CARD = "S1234567D", "4111 1111 1111 1111"


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", TEXTS)
def test_every_format_and_way_of_saving_gives_the_same_manifest(project, kind, saving):
    project.write("a.csv", "x")
    for name in (f"m.{kind}", "m.txt"):
        review = review_manifest(project.write(name, SAVINGS[saving](TEXTS[kind])), Policy())
        assert (review.tier, review.problems) == ("internal", [])
        assert [(m.name, m.tier, m.retention, m.owner) for m in review.mounts] == [
            ("a.csv", "restricted", "30 days", "José Lim")
        ]


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_policy_is_read_however_it_was_saved(project, saving):
    path = add_policy('people = ["José Lim"]')
    path.write_bytes(SAVINGS[saving](path.read_text()))
    assert open_store().policy.people == ("José Lim",)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.toml", TEXTS["toml"].encode("cp1252"), "line 7 is not UTF-8"),
        ("m.toml", b'tier = "public"\ntier = internal', "line 2"),
        ("m.yaml", b"tier: restricted\ntier: public", "line 2 is given twice"),
        ("m.json", b'{"tier": "restricted", "tier": "public"}', "given twice"),
        ("m.json", b'{\n"tier": }', "line 2"),
        ("m.json", b"[" * 100_000, "nested too deeply"),
        ("m.toml", b"# nothing", "is empty"),
        ("m.toml", b"version = 2", "Upgrade"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_manifest_gets_its_cause(project, name, content, message):
    assert message in project.cli("check", project.write(name, content), status=2).err


def test_a_mistake_in_the_policy_is_named_with_its_line(project):
    add_policy('[destinations.out]\ntier = "public"\nfolder = "/x"\nfoldr = "y"')
    lines = next(project.home.rglob("policy.toml")).read_text().splitlines()
    assert f"line {len(lines)}: destinations.out.foldr: there is no such" in project.cli("runs", status=2).err


def test_an_emptied_policy_or_a_blank_tier_does_not_pass_for_no_rule(project):
    assert "m.yaml:1: the tier is blank" in project.cli("check", project.write("m.yaml", "tier:"), status=2).out
    add_policy("").write_text("")
    assert "it is empty" in project.cli("runs", status=2).err


def test_yaml_shares_labels_by_anchor_and_keeps_digits_as_text():
    data = parse(b"mounts:\n- &a {tier: public, owner: No, revision: 0123}\n- {<<: *a, tier: internal}", ".yml").data
    assert data["mounts"][1] == {"tier": "internal", "owner": "No", "revision": "0123"}


@pytest.mark.parametrize("text", ["30d", "720h", "P30D", "30 days", " 30 Days "])
def test_retention_spellings(text):
    assert retention_seconds(text) == 30 * 86400


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        (
            "m.toml",
            'tier = "secret"\n[[mounts]]\nsource = "a.csv"\ntier = "public" # owner = "x"\nretention = "soon"\n\n'
            '[[mounts]]\nsource = "."\ntier = "public"\nretention = "1d"\nowner = "Data Team"\nsha265 = "x"',
            [1, 2, 5, 8, 11, 12],
        ),
        (
            "m.toml",
            'tier = "secret"\nmounts = [\n{source = "a.csv", tier = "public", retention = "soon"},\n\n'
            '{source = ".", tier = "public", retention = "1d", owner = "Data Team", sha265 = "x"}]',
            [1, 3, 3, 5, 5, 5],
        ),
        (
            "m.yaml",
            "tier: secret\nmounts:\n- source: a.csv\n  tier: public\n  retention: soon\n"
            "- source: .\n  tier: public\n  retention: 1d\n  owner: Data Team\n  sha265: x",
            [1, 3, 5, 6, 9, 10],
        ),
        (
            "m.json",
            '{"tier": "secret", "mounts": [\n{"source": "a.csv", "tier": "public",\n"retention": "soon"},\n'
            '{"source": ".", "tier": "public", "retention": "1d",\n"owner": "Data Team",\n"sha265": "x"}]}',
            [1, 2, 3, 4, 5, 6],
        ),
    ],
    ids=["toml", "inline toml", "yaml", "json"],
)
def test_check_lists_every_problem_with_its_line(project, name, text, lines):
    project.write("a.csv", "x")
    findings = project.cli("check", project.write(name, text), "--json", status=3).json["findings"]
    assert [finding["line"] for finding in findings] == lines
    said = " ".join(finding["cause"] + finding["remedy"] for finding in findings)
    for words in ("no tier 'secret'", "no owner", "no period", "a directory", "not a person", "mean sha256?"):
        assert words in said
    assert not project.store.exists()


def test_check_flags_low_labels_and_never_prints_the_value(project):
    project.write("data/ids.csv", f"id\nS1234567A\n{NRIC}\n".encode("utf-16"))
    project.write("data/cards.txt.gz", gzip.compress(f"paid with {CARD}".encode()))
    project.write("data/key.pem", "-----BEGIN OPENSSH PRIVATE KEY-----\nabc")
    project.write("data/scan.pdf", b"%PDF-1.7")
    project.write("data/fine.csv", "S1234567A,4111111111111112,0.4111111111111111,1766638358000000")
    project.write("data/high.csv", NRIC)
    pq.write_table(pa.table({"card": [4111111111111111]}), "data/t.parquet")
    book = openpyxl.Workbook()
    book.create_sheet("hidden").append([NRIC])
    book["hidden"].sheet_state = "hidden"
    book.save("data/book.xlsx")
    tiers = {path.name: "confidential" if path.stem == "high" else "internal" for path in Path("data").iterdir()}
    before = project.manifest(tiers).read_text()
    findings = {f["mount"]: f for f in project.cli("check", "manifest.toml", "--json", status=1).json["findings"]}
    assert {name: finding["kind"] for name, finding in findings.items()} == {
        **dict.fromkeys(["ids.csv", "cards.txt.gz", "key.pem", "t.parquet", "book.xlsx"], "under-labelled"),
        "scan.pdf": "uninspected",
    }
    text = project.cli("check", "manifest.toml", status=1).text
    assert "1 valid NRIC (first on its line 3)" in text
    assert "1234567" not in text and "4111" not in text
    assert Path("manifest.toml").read_text() == before
    assert list(project.temp.iterdir()) == []


@given(st.integers(1, 700), st.lists(st.sampled_from([NRIC, CARD, "x" * 150, "\n", f"a{NRIC}"]), max_size=30))
def test_a_value_counts_once_wherever_the_file_is_cut(size, words):
    text, result = ", ".join(words), _inspection.Inspection()
    lines = _inspection._scan((text[at : at + size] for at in range(0, len(text), size)), result)
    assert (result.found["valid NRIC"], result.found["card number"]) == (words.count(NRIC), words.count(CARD))
    if CARD in words:
        assert lines["card number"] == 1 + words[: words.index(CARD)].count("\n")


def test_what_unpacks_past_the_limit_is_reported_as_uninspected(project, monkeypatch):
    monkeypatch.setattr(_inspection, "MOST_UNPACKED", 1 << 20)
    result = _inspection.inspect_file(project.write("big.gz", gzip.compress(b"a" * (3 << 20))))
    assert (result.unpacked, result.skipped) == (1 << 20, {"it unpacks to more than 1 MiB"})


def test_expand_writes_entries_that_are_refused_until_labelled(project):
    for name in ("a.csv", 'sub/"b" [1].csv', ".env"):
        project.write(f"data/{name}", "x")
    done = project.cli("expand", "data")
    assert ".env" in done.err
    assert "6 problems" in project.cli("check", project.write("m.toml", done.out), status=3).out
    done = project.cli("expand", "data", "--tier", "internal", "--retention", "1d", "--owner", OWNER)
    review = review_manifest(project.write("m.toml", done.out), Policy())
    assert [mount.name for mount in review.mounts] == ["a.csv", 'sub/"b" [1].csv']


def test_the_published_schema_is_current_and_requires_the_labels():
    schema = json.loads((CHECKOUT / "schemas" / "manifest.schema.json").read_text())
    assert schema == json_schema()
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid({"mounts": [ENTRY]})
    for key in ENTRY:
        assert not validator.is_valid({"mounts": [ENTRY | {key: " "}]})
        assert not validator.is_valid({"mounts": [{k: v for k, v in ENTRY.items() if k != key}]})


@given(st.sampled_from(list(TEXTS)), st.integers(0, 120), st.integers(0, 9), st.binary(max_size=6))
def test_any_damage_gives_a_document_or_a_cause(kind, at, cut, inserted):
    raw = TEXTS[kind].encode()
    try:
        assert isinstance(parse(raw[:at] + inserted + raw[at + cut :], f".{kind}").data, dict)
    except Unreadable as error:
        assert str(error)


def test_any_fields_give_mounts_or_problems(project):
    values = st.none() | st.integers() | st.text(st.characters(), max_size=5) | st.lists(st.text(), max_size=1)

    @given(st.dictionaries(st.sampled_from([*Mount.model_fields, "other"]), values | st.just("\ud800")))
    def check(fields):
        path = project.write("m.json", json.dumps({"mounts": [ENTRY | fields]}))
        try:
            review = review_manifest(path, Policy())
        except BadInput:
            return
        assert bool(review.mounts) != bool(review.problems)

    project.write("a.csv", "x")
    check()
