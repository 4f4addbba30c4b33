"""Search, failure groups, usage and the showing of values, without a browser."""

import datetime as dt
import hashlib
import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as some

from support.viewer import step, write_run
from tracemask.recorder.store._store import init_store
from tracemask.replay.query._finding import search
from tracemask.replay.query._trends import DAY, Usage, common_names, failure_groups, occurrences, usage
from tracemask.replay.reader._listing import Filters
from tracemask.schemas._messages import message
from tracemask.schemas._steps import Failure
from tracemask.viewer._conversation_tab import threads
from tracemask.viewer._dom import h
from tracemask.viewer._steps import _unfolded
from tracemask.viewer._timeline import timeline
from tracemask.viewer._values import as_text, start_of, window

START = 20_000 * DAY


@pytest.fixture
def store(project):
    return init_store()[0]


def asking(*texts, **fields):
    return step("model", "gpt", model="gpt", input={"messages": [message("user", text) for text in texts]}, **fields)


def found(reader, text, *more):
    return [(hit.run_id, hit.where) for hit in search(reader, text, *more).hits]


def test_search_finds_ids_hashes_names_and_text(project, store):
    secret = write_run(store, "payroll", "restricted", [asking("Pay Zoë Straße", request_id="req_1")], session_id="s1")
    plain = write_run(store, "weather", "public", [step("tool", "rain", output={"mm": [Decimal("12.75"), b"drizzle"]})])
    sha256 = hashlib.sha256("Pay Zoë Straße".encode()).hexdigest()
    cleared, uncleared = project.reader(), project.reader("internal")
    for reader in (cleared, uncleared):
        assert found(reader, " req_1 ") == [(secret, "request id")]
        assert found(reader, secret[:8].upper()) == [(secret, "run id")]
        assert found(reader, "s1") == [(secret, "session")]
        assert found(reader, "payroll") == [(secret, "agent name")]
        assert found(reader, reader.find(secret).prompt_hash) == [(secret, "prompt hash")]
        assert found(reader, "12.75") == found(reader, "DRIZZLE") == [(plain, "result of rain")]
        assert found(reader, "drizzle", Filters(agent="payroll")) == found(reader, "' OR 1=1 --\ud800") == []
    assert found(cleared, "zoë strasse") == [(secret, "input of gpt")]
    assert found(cleared, sha256) == [(secret, "prompt hash")]
    assert search(uncleared, "Zoë Straße") == search(uncleared, "Nobody")
    assert search(uncleared, sha256) == search(uncleared, "0" * 64)


def test_text_search_says_when_it_stopped_short(project, store):
    runs = [write_run(store, "a", "internal", [step("tool", "t", at=START + n, output=f"n{n}!")]) for n in range(4)]
    short, whole = (search(project.reader(), "n0!", depth=depth) for depth in (3, 4))
    assert (short.hits, short.read, short.more) == ([], 3, True)
    assert ([hit.run_id for hit in whole.hits], whole.read, whole.more) == (runs[:1], 4, False)


def test_failures_are_counted_where_they_arose(project, store):
    runs = []
    for day, kind in enumerate(["KeyError", "KeyError", "Timeout"]):
        root = step("agent", "main", at=START + day * DAY, error=Failure(type=kind))
        calls = [step("tool", "look", root, at=root.started_at + n, error=Failure(type=kind)) for n in (1, 2)]
        runs.append(write_run(store, "main", "restricted", [root, *calls]))
    write_run(store, "main", "public", [step("agent", "main", at=START, error=Failure(type="Own"))])
    query = project.reader("public").query
    groups = query(failure_groups)
    assert [(g.name, g.error_type, g.steps, g.runs, g.by_day) for g in groups] == [
        ("look", "KeyError", 4, 2, {20_000: 2, 20_001: 2}),
        ("look", "Timeout", 2, 1, {20_002: 2}),
        ("main", "Own", 1, 1, {20_000: 1}),
    ]
    assert [row["run_id"] for row in query(lambda s: occurrences(s, groups[0], 0, 2, 1))] == [runs[1], runs[0]]
    west = query(lambda snapshot: failure_groups(snapshot, START + 2 * DAY, -DAY // 24))
    assert [group.by_day for group in west] == [{20_001: 2}]


def test_usage_counts_model_calls_once_and_marks_what_is_unknown(project, store):
    priced = asking("a", at=START, input_tokens=10, output_tokens=5, cached_tokens=4, cost_usd=0.5)
    refused = asking("b", at=START, error=Failure(type="RateLimitError"))
    total = step("agent", "one", at=START, input_tokens=10, output_tokens=5)
    write_run(store, "one", "restricted", [total, priced, refused, step("tool", "look", at=START)])
    write_run(store, "two", "public", [asking("c", at=START + DAY)])
    query = project.reader().query
    first, second = Usage(2, 10, 5, 4, 0.5), Usage(calls=1, unpriced=1, uncounted=1)
    assert query(lambda s: usage(s, "model")) == {(20_000, "gpt"): first, (20_001, "gpt"): second}
    assert query(lambda s: usage(s, "agent", START + DAY)) == {(20_001, "two"): second}
    assert query(common_names) == {"agent": ["one", "two"], "tool": ["look"], "model": ["gpt"]}


def test_a_conversation_ends_at_its_last_call(project, store):
    calls = [asking("a"), asking("sub"), asking("a", "b"), asking("sub", "more"), asking("a", "b", "c")]
    recording = project.read(write_run(store, "main", "public", calls))
    assert [end.step_id for end in threads(recording)] == [calls[4].step_id, calls[3].step_id]


def test_steps_with_no_times_get_their_gist_and_no_bars(project, store):
    def shown(took):
        steps = [asking("a", output={"messages": [message("assistant", "Let me look.")]})]
        steps.append(step("tool", "find", input={"city": "Oslo"}))
        for item in steps:
            item.ended_at = item.started_at + took
        recording = project.read(write_run(store, "chat", "public", steps))
        return json.dumps(timeline(recording, list(recording.tree()), 0, str, []).parts)

    untimed, timed = shown(0), shown(900)
    assert '"bar"' not in untimed and "Let me look." in untimed and "Oslo" in untimed
    assert timed.count('"bar"') == 2


def test_a_lower_readers_gist_has_no_marker(project, store):
    said, given = "Zq7reply4815162342", "Zq7argument4815162342"
    steps = [asking("a", output={"messages": [message("assistant", said)]}), step("tool", "find", input={"id": given})]
    for item in steps:
        item.ended_at = item.started_at
    run = write_run(store, "chat", "restricted", steps)
    for clearance, found in (("restricted", True), ("internal", False)):
        recording = project.read(run, clearance)
        page = json.dumps(timeline(recording, list(recording.tree()), 0, str, []).parts)
        assert page.count("gist") == 2 and [said in page, given in page] == [found, found]


@pytest.mark.parametrize(
    ("text", "unfolded"),
    [('{"a": 1.5}', True), ('{"a":"é"}', True), ('{"a": 1.50}', False), ('{"a": 1, "a": 2}', False), ('"a"', False)],
)
def test_a_tools_json_is_unfolded_only_if_nothing_is_lost(text, unfolded):
    assert _unfolded(text) == (json.loads(text) if unfolded else text)


words = some.text("ab é", max_size=5)
values = some.recursive(
    some.none() | some.booleans() | some.integers() | words,
    lambda inner: some.lists(inner, max_size=8) | some.dictionaries(words, inner, max_size=4),
)


@given(some.lists(values, max_size=4), some.integers(1, 40))
def test_a_value_is_cut_where_asked_and_says_so(value, size):
    whole = as_text(value)
    assert json.loads(whole) == value
    assert (start_of(value, size), window(value, size)[1]) == (whole[:size], len(whole) > size)


def test_odd_values_and_invisible_characters_can_be_seen():
    assert as_text({1: (dt.date(2026, 1, 2), b"\xff", float("nan"))}).split() == [
        "{", "1:", "[", "2026-01-02,", r"b'\xff',", "NaN", "]", "}",
    ]  # fmt: skip
    assert h("p", "1\xa0000\u202e").parts[2:] == [
        "1",
        ["span", {"class": "unseen"}, r"\xa0"],
        "000",
        ["span", {"class": "unseen"}, r"\u202e"],
    ]
