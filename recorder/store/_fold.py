"""Turns a journal's rows into table rows: a step's start and end become one, and each run gets its totals."""

from collections import defaultdict
from typing import Any

from ._journal import Row, Rows

_SUMS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens", "cost_usd")


def fold_rows(rows: Rows, *, live: bool = False) -> dict[str, list[Row]]:
    tables: dict[str, list[Row]] = defaultdict(list)
    steps: dict[tuple[str, str], Row] = {}
    runs: dict[str, Row] = {}
    for table, row in rows:
        if table == "steps":
            steps.setdefault((row["run_id"], row["step_id"]), {"status": "unfinished"}).update(row)
        elif table == "runs":
            runs.setdefault(row["run_id"], {}).update(row)
        else:
            tables[table].append(row)
    for (run_id, _), step in steps.items():
        run = runs.setdefault(run_id, {"run_id": run_id})
        if "kind" not in step:
            # Its start could not be written.
            step.update(kind="step", name="(start not recorded)", started_at=step.get("ended_at"))
            run["incomplete"] = True
        _count(run, step)
    for run in runs.values():
        if live and run.get("origin"):
            run.setdefault("status", "running")
    tables["steps"], tables["runs"] = list(steps.values()), list(runs.values())
    return tables


def _count(run: Row, step: Row) -> None:
    def add(name: str, amount: Any) -> None:
        if amount is not None:
            run[name] = run.get(name, 0) + amount

    add("steps", 1)
    add("failed_steps", int(step["status"] == "error"))
    add("tool_steps", int(step["kind"] == "tool"))
    if step["kind"] != "model":
        return
    add("model_steps", 1)
    for name in _SUMS:
        add(name, step.get(name))
    # A refused request has no usage to miss.
    if step["status"] != "error" or step.get("partial"):
        run["usage_partial"] = run.get("usage_partial") or None in (step.get("input_tokens"), step.get("output_tokens"))
        run["cost_partial"] = run.get("cost_partial") or step.get("cost_usd") is None
    if step.get("prompt_hash") and step["started_at"] < run.get("prompt_at", 2**63):
        run["prompt_hash"], run["prompt_at"] = step["prompt_hash"], step["started_at"]
