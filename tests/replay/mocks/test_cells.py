import json
import random

from support.mocks import draw, file, model, rows, tool
from tracemask.replay.mocks import stored_literals
from tracemask.replay.mocks._words import SHAPE
from tracemask.schemas._messages import call_part, message, response_part

TABLE = "id,name,status,amount\n" + "".join(f"{n + 101},Ana{'n' * n},{'ab'[n % 2]}c,{n}.50\n" for n in range(8))
DOCUMENT = '{"K-1": {"price": 12, "note": "{\\"valid\\": true}"}, "K-2": {"price": 7, "note": "Zoë"}}'
NOTES = "Ana owes 12.50 since 2021-03-04.\n"
RESULT = '{"total": 4711, "name": "Ben Ong", "note": "[1234]"}'


def run():
    call = message("assistant", call_part("c", "look_up", '{"id": 103}'))
    steps = [
        model([], call),
        tool(input={"id": 103}, output=RESULT),
        model([message("tool", response_part("c", RESULT))]),
    ]
    return draw(*steps, file("t.csv", TABLE), file("d.json", DOCUMENT), file("n.txt", NOTES))


def one(cells, original, place):
    return next(cell for cell in cells if cell.original == original and cell.place == place)


def test_cells_say_where_they_are_and_what_they_join():
    cells = run().cells()
    argument, key = one(cells, 103, "the arguments of look_up"), one(cells, "103", "t.csv")
    assert argument.identity == key.identity is not None and str(argument.mock) == key.mock
    assert (argument.step_id, key.step_id, key.kind, key.label) == ("s0", None, "identifier", "id")
    amount, status = one(cells, "2.50", "t.csv"), one(cells, "ac", "t.csv")
    assert amount.record == key.record != status.record
    assert (amount.kind, amount.identity, status.kind, status.identity) == ("number", None, "category", None)
    valid = one(cells, True, "d.json")
    assert (valid.column, valid.keys, valid.kind) == ("*.note.valid", ("K-1",), "boolean")
    assert one(cells, "K-2", "d.json").is_key and one(cells, 4711, "the result of look_up").step_id == "s1"


def test_asking_for_cells_changes_no_mock():
    mocks, streamed = run(), run().twin()
    mocks.cells()
    assert mocks.twin().steps == streamed.steps
    assert [f.read() for f in mocks.twin().files] == [f.read() for f in streamed.files]


def test_putting_every_original_back_gives_the_run():
    mocks = run()
    twin = mocks.twin({cell.id: cell.original for cell in mocks.cells()})
    assert [f.read().decode() for f in twin.files] == [TABLE, DOCUMENT, NOTES]
    assert twin.steps[1].input == {"id": 103}
    assert twin.steps[1].output == twin.steps[2].input["messages"][0]["parts"][0]["response"] == RESULT


def test_an_override_is_quoted_and_leaves_other_files_alone():
    mocks, awkward = run(), 'a,"b"\n'
    cells, first = mocks.cells(), mocks.twin()
    twin = mocks.twin({one(cells, "Ana", "t.csv").id: awkward, one(cells, True, "d.json").id: awkward})
    assert rows(twin.files[0].read())[1][1] == awkward
    assert json.loads(next(iter(json.loads(twin.files[1].read()).values()))["note"]) == {"valid": awkward}
    assert twin.files[2].chunks is first.files[2].chunks


def test_redraws_keep_the_format_and_reach_zero():
    mocks, rng = run(), random.Random(0)
    for cell in mocks.cells():
        assert type(mocks.redraw(cell, rng)) is type(cell.original)
        if isinstance(cell.original, str):
            assert len(mocks.same_length(cell, rng)) == len(cell.original)
    amounts = {mocks.redraw(one(mocks.cells(), "2.50", "t.csv"), rng) for _ in range(100)}
    assert {amount.translate(SHAPE) for amount in amounts} == {"9.99"} and "0.00" in amounts and len(amounts) > 50


def test_literals_come_from_the_recorded_code():
    mocks = draw(code="LIMIT = -2.5\nif x == 'gold' or y is True: z = 7")
    assert stored_literals(mocks._recording) == {2.5, -2.5, "gold", 7}
