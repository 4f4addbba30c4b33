"""An imported agent's name is payload unless it is spelt like an identifier."""

from support.intake import agent, envelope, imported, span

PLAIN = ["billing_agent", "code-review", "TriageAgent", "gpt4o_planner_v2"]
FILLED_IN = [
    *("Wilhelmina Oyelaran account researcher", "Wilhelmina_Oyelaran", "Oyelaran-reviewer", "w.oyelaran"),
    *("oyelaran@example.com", "oyelaran_48213", "oyelaran-03-11-86", "Oyelaran研究员", "oyelaran\n"),
]


def test_a_name_with_data_in_it_is_for_cleared_readers(project):
    spans = [span(1, None, agent(name), trace=number) for number, name in enumerate(PLAIN + FILLED_IN, 1)]
    result = {"returncode": 0, "agent_backend": "codex", "sandbox_backend": "local", "agent_name": "w.oyelaran"}
    runs = imported(project, envelope(*spans), "--tier", "restricted") + imported(project, result)
    assert [run.run.name for run in runs] == PLAIN + ["run"] * len(FILLED_IN) + ["agent"]
    assert [run.steps[0].meta.get("name") for run in runs] == [None] * len(PLAIN) + FILLED_IN + ["w.oyelaran"]
    for command in (["runs"], ["sql", "FROM runs JOIN steps USING (run_id)"], ["show", runs[len(PLAIN)].run.run_id]):
        assert "oyelaran" not in project.cli(*command, "--json", "--as", "internal").text.lower()
