import random

from tracemask.replay.engine.child._matching import Matcher
from tracemask.replay.engine.child._turns import Turns
from tracemask.schemas import Recording, RunSkeleton, Step


class Counted(int):
    comparisons = 0
    __hash__ = int.__hash__

    def __eq__(self, other):
        Counted.comparisons += 1
        return int(self) == int(other)


def recording(count, lane=lambda n: "", ended=lambda n: n):
    steps = [
        Step(
            step_id=str(n),
            parent_id="root",
            kind="tool",
            name="look",
            input={"n": Counted(n)},
            meta={"lane": lane(n)},
            ended_at=1 + ended(n),
        )
        for n in range(count)
    ]
    root = Step(step_id="root", kind="agent", name="main")
    return Recording(run=RunSkeleton(run_id="r", tier="public"), view="real", steps=[root, *steps])


def test_calls_in_any_order_are_found_with_a_few_comparisons_each():
    order = random.Random(1).sample(range(5000), 5000)
    for lane in (lambda n: "", lambda n: f"a{n}"):
        matcher, Counted.comparisons = Matcher(recording(5000, lane)), 0
        found = [matcher.take("root", "tool", "look", {"n": Counted(n)}, lane(at)) for at, n in enumerate(order)]
        assert [int(step.step_id) for step in found] == order
        assert Counted.comparisons < 10 * 5000
        assert matcher.take("root", "tool", "look", {"n": 1}, "") is None


def test_a_call_that_equals_none_takes_the_next_step():
    matcher = Matcher(recording(3))
    assert [matcher.take("root", "tool", "look", {"n": n}, "").step_id for n in (1, 9, 9)] == ["1", "0", "2"]


def test_only_the_call_whose_turn_has_come_is_woken():
    run = recording(3, lane=str, ended=lambda n: 3 - n)
    turns, woken, steps = Turns(run), [], run.steps[1:]
    delays = [turns.delay(step, float("inf"), lambda step=step: woken.append(step.step_id)) for step in steps]
    assert [delay > 0 for delay in delays] == [True, True, False]
    turns.ended(steps[2])
    assert woken == ["1"]
