"""Each needs a process in which nothing has been patched yet."""


def test_an_sdk_that_lacks_a_seam_is_refused_inside_a_run_only(project):
    project.write(
        "app.py",
        """
        import agents.run_internal.turn_resolution
        from agents import Agent, Runner
        from agents.testing import ScriptedModel, assistant_message
        from tracemask.recorder import record
        from tracemask.schemas import BadInput

        agents.set_trace_processors([])
        del agents.run_internal.turn_resolution._resolve_tool_not_found_message
        clerk = Agent("Clerk", model=ScriptedModel([[assistant_message("ran")]]))
        try:
            with record(tier="public"):
                Runner.run_sync(clerk, "go")
        except BadInput as error:
            print(error)
        print(Runner.run_sync(clerk, "go").final_output)
        """,
    )
    refusal, outside = project.python("app.py").out.splitlines()
    assert "cannot be recorded or replayed" in refusal
    assert "_resolve_tool_not_found_message" in refusal
    assert outside == "ran"


def test_a_projects_own_agents_module_is_left_alone(project):
    project.write("agents.py", "class Runner: ...\n")
    project.write("app.py", "import agents\nfrom tracemask.recorder import record\nwith record(): print('ran')\n")
    assert project.python("app.py").out == "ran\n"
