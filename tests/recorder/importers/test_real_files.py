"""The real traces and transcripts beside the checkout."""

import json
import re

import pytest

from support.project import shared_data
from tracemask.schemas._messages import messages_of, parts_of, text_of

# Runs, then over all of them: steps, model steps, tool steps, failed steps, input tokens, output tokens.
FILES = {
    "agent-prism/rag_earnings_agent.json": (1, 18, 1, 0, 0, 629, 19),
    "agentevals/helm.json": (1, 96, 2, 1, 1, 1820 + 1956, 13 + 117),
    "agentevals/tempo_export_with_batches.json": (1, 86, 2, 1, 0, 2256 + 2392, 13 + 116),
    "captures/codex_exec.jsonl": (1, 6, 1, 4, 1, 1045, 1790),
    "captures/codex_exec_api_error.jsonl": (1, 2, 1, 0, 2, 0, 0),
    "captures/codex_exec_resume.jsonl": (1, 2, 1, 0, 0, 1254, 2148),
    "captures/console_otel_genai_agents.txt": (1, 7, 3, 2, 1, 627, 1074),
    "captures/opencode_run_api_error.jsonl": (1, 2, 1, 0, 2, 0, 0),
    "captures/otlp_anthropic_native_defaults.pb": (1, 1, 1, 0, 0, 209, 358),
    "captures/otlp_openinference_agents.json": (1, 11, 3, 2, 1, 627, 1074),
    "captures/otlp_openinference_agents.pb": (1, 11, 3, 2, 1, 627, 1074),
    "captures/otlp_openinference_openai.pb": (1, 6, 3, 2, 1, 627, 1074),
    "captures/otlp_otel_genai_agents.json": (1, 7, 3, 2, 1, 627, 1074),
    "captures/otlp_otel_genai_agents.pb": (1, 7, 3, 2, 1, 627, 1074),
    "captures/otlp_otel_genai_agents_defaults.pb": (1, 7, 3, 2, 1, 627, 1074),
    "captures/otlp_otel_openai_v2.pb": (1, 6, 3, 2, 1, 627, 1074),
    "captures/sbx_runresult_codex.json": (1, 6, 1, 4, 1, 1045, 1790),
    "codex-exec-agentcmd/stream-output-2.jsonl": (1, 3, 1, 1, 0, 6040, 129),
    "codex-exec-agentcmd/stream-output-5.jsonl": (1, 3, 1, 1, 0, 6086, 223),
    "codex-exec-agentcmd/stream-output-multi-1.jsonl": (1, 2, 1, 0, 0, 0, 0),
    "codex-rollouts-irrlicht/rollout-resume.jsonl": (1, 3, 2, 0, 0, 60530, 22),
    "codex-rollouts-irrlicht/rollout-toolcall.jsonl": (1, 4, 2, 1, 0, 47662, 172),
    "opencode-maestro/opencode_error_sample.jsonl": (1, 2, 1, 0, 2, 0, 0),
    "opencode-maestro/opencode_output_sample.jsonl": (1, 6, 3, 2, 0, 30413, 860),
    "otlp-file-exporter-spec/traces.jsonl": (4, 8, 0, 0, 4, 0, 0),
    "otlp-proto/trace.json": (1, 1, 0, 0, 0, 0, 0),
}
TOTALS = ("step_count", "model_steps", "tool_steps", "failed_steps", "input_tokens", "output_tokens")


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


def payload_texts(shown):
    """Ids with digits, and phrases from anywhere but the model's replies, whose outline a twin keeps."""
    texts = strings(
        [[s["input"], s["output"], s["error"], s["metadata"]] for s in shown["steps"]] + [shown["metadata"]]
    )
    skeleton = json.dumps([{k: v for k, v in s.items() if not isinstance(v, dict | list)} for s in shown["steps"]])
    ids = {word for text in texts for word in re.findall(r"[\w.@-]{12,}", text) if re.search(r"\d.*\d.*\d", word)}
    phrases = {phrase for text in texts for phrase in re.findall(r"(?:[A-Za-z]+ ){9}[A-Za-z]+", text)[:20]}
    replies = " ".join(strings([step["output"] for step in shown["steps"] if step["kind"] == "model"]))
    return {text for text in ids if text not in skeleton} | {text for text in phrases if text not in replies}


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_imports_once_with_its_totals_and_shows_no_payload_below_its_tier(project, name):
    path = shared_data(name)
    project.cli("import", path, "--tier", "restricted")
    assert project.cli("import", path, "--tier", "restricted", "--json").json["run_ids"] == []
    runs = project.cli("runs", "--json").json
    assert (len(runs), *(sum(run[total] or 0 for run in runs) for total in TOTALS)) == FILES[name]

    real = project.cli("show", "last", "--json").json
    masked = project.cli("show", "last", "--json", "--as", "internal")
    assert masked.json["masked"] and len(masked.json["steps"]) == len(real["steps"])
    secrets = payload_texts(real)
    assert secrets
    assert [text for text in secrets if text in masked.out] == []


def test_tau_bench_pairs_each_result_with_its_own_call(project):
    path = shared_data("tau-bench/runs.json")
    project.cli("import", path, "--tier", "restricted")
    query = "SELECT count(*) n, sum(model_steps) m, sum(tool_steps) t, sum(failed_steps) f FROM runs"
    assert project.cli("sql", query, "--json").json == [{"n": 200, "m": 2454, "t": 1164, "f": 73}]

    reader = project.reader()
    stored = {(r.meta["task_id"], r.meta["trial"]): r for r in reader.cleared(reader.runs(), "test")}
    for run in json.loads(path.read_text()):
        # Here each turn has one call and its result follows it, so no id is needed to tell the pairs.
        pairs = [
            (asked["function"]["name"], json.loads(asked["function"]["arguments"]), run["traj"][at + 1]["content"])
            for at, item in enumerate(run["traj"])
            for asked in item.get("tool_calls") or ()
        ]
        tools = [step for step in stored[run["task_id"], run["trial"]].steps if step.kind == "tool"]
        assert [(step.name, step.input, step.output) for step in tools] == pairs
        assert [step.status == "error" for step in tools] == [result.startswith("Error") for *_, result in pairs]


@pytest.mark.parametrize(
    "name", ["openinference_agents", "openinference_openai", "otel_genai_agents", "otel_openai_v2"]
)
def test_every_dialect_tells_the_same_conversation(project, name):
    project.cli("import", shared_data(f"captures/otlp_{name}.pb"))
    steps = [step for step in project.read().steps if step.kind in ("model", "tool")]
    assert [step.name for step in steps if step.kind == "tool"] == ["lookup", "refund"]
    assert [step.kind for step in steps] == ["model", "tool", "model", "tool", "model"]
    assert (steps[1].input, steps[1].output, steps[3].status) == ({"order": "A1"}, "order A1: 40 EUR", "error")
    assert [item["role"] for item in messages_of(steps[0].input)] == ["system", "user"]
    assert text_of(steps[0].input) == "Handle refunds.\nRefund A1"
    assert parts_of(steps[2].input, "tool_call_response")[0]["response"] == "order A1: 40 EUR"
    assert text_of(steps[4].output) == "Refund failed."
    assert all(step.response_id for step in steps[::2])


def test_one_trace_in_three_encodings_is_one_run(project):
    names = ["otlp_otel_genai_agents.pb", "otlp_otel_genai_agents.json", "console_otel_genai_agents.txt"]
    done = project.cli("import", *(shared_data(f"captures/{name}") for name in names), "--json").json
    assert (len(done["run_ids"]), done["already_stored"], project.read().run.steps) == (1, 2, 7)


def test_anthropics_own_span_gives_its_request_id(project):
    project.cli("import", shared_data("captures/otlp_anthropic_native_defaults.pb"))
    [step] = project.read().steps
    assert (step.request_id, step.response_id, step.cached_tokens) == ("req_19", "msg_19", 64)


def test_a_resumed_codex_thread_counts_each_call_once(project):
    for name in ("codex_exec.jsonl", "codex_exec_resume.jsonl"):
        project.cli("import", shared_data(f"captures/{name}"))
    assert [run["input_tokens"] for run in project.cli("runs", "--json").json] == [209, 1045]


def test_a_rollout_that_has_grown_adds_only_its_new_steps(project):
    lines = shared_data("codex-rollouts-irrlicht/rollout-resume.jsonl").read_bytes().splitlines(keepends=True)
    first_turn = next(at for at, line in enumerate(lines) if b'"task_complete"' in line) + 1
    for end in (first_turn, len(lines)):
        project.cli("import", project.write("rollout.jsonl", b"".join(lines[:end])))
    [run] = project.cli("runs", "--json").json
    assert (run["model_steps"], run["total_tokens"]) == (2, 60552)


def test_otlp_logs_are_not_a_trace(project):
    assert "logs, not traces" in project.cli("import", shared_data("otlp-proto/logs.json"), status=2).err
    assert not project.store.exists()
