import json

import pytest

from tracemask.replay.display import fold_filler

FIVE = "Ezo kavu, oq zuxuno biqorul"
ASKED = "Please move my booking ZFA04Y to some later day, because my daughter is ill and cannot travel before June."


@pytest.mark.parametrize(
    ("text", "folded"),
    [
        (f"{FIVE}.", "[5 words]"),
        (FIVE.upper(), "[5 words]"),
        (f"# {FIVE}\n\n- {FIVE}!", "[10 words]"),
        (f"{FIVE} XANUT4 uq XANUT4 uq on 2031-02-03", "[9 words; mentions XANUT4] on 2031-02-03"),
        (f"{FIVE} $1,250.50 uq 2031-02-03.", "[8 words; mentions 1,250.50, 2031-02-03]"),
        (f"Ezo Kavolim {FIVE}", "[7 words; mentions Kavolim]"),
        (f"{FIVE} 1 A11 B22 C33 D44 E55 uq", "[12 words; mentions A11, B22, C33, D44, E55 and 1 more]"),
        (f"Answer in one line: {FIVE}. Be polite.", "Answer in one line: [5 words]. Be polite."),
        (f"flight HAT030 {FIVE}", "flight HAT030 [5 words]"),
        (json.dumps({"uq": f"{FIVE}\n{FIVE}", "oq": "ezo", "n": 4}), '{"uq": "[10 words]", "oq": "ezo", "n": 4}'),
    ],
)
def test_a_run_of_filler_is_folded(text, folded):
    assert fold_filler(text) == folded


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Ezo kavu oq zuxuno",
        "Kavolim Tixan Buzenasa Moqid Ravelop Duxib",
        "ezo,kavu,oq\nzuxuno,biqorul,uq",
        '["ezo", "kavu", "oq", "uq", "biqorul"]',
        "I will ezo kavu the oq zuxuno for your biqorul.",
        ASKED,
        "Пожалуйста перенесите мой рейс на другой день",
    ],
)
def test_other_text_stays(text):
    assert fold_filler(text) == text


def imported(project, text):
    call = {"id": "c", "type": "function", "function": {"name": "move", "arguments": '{"booking": "ZFA04Y"}'}}
    messages = [{"role": "user", "content": text}, {"role": "assistant", "content": "Done.", "tool_calls": [call]}]
    project.write("chat.json", json.dumps(messages))
    project.cli("init")
    project.cli("import", "chat.json")


@pytest.mark.parametrize(
    "text",
    [
        "Пожалуйста перенесите мой рейс на другой день",
        "ΠΑΡΑΚΑΛΩ αλλάξτε την πτήση μου για αύριο",
        "Déplacez ma réservation à côté même été",
        "कृपया मेरी उड़ान कल के लिए बदलें",
    ],
)
def test_filler_in_any_script_is_folded(project, text):
    imported(project, text)
    assert "[7 words]" in project.cli("show", "last", "--as", "internal").out


def test_only_people_reading_a_twin_get_it_folded(project):
    imported(project, ASKED)
    assert "[19 words; mentions " in project.cli("show", "last", "--as", "internal").out
    for option in ("--full", "--json"):
        assert "[19 words" not in project.cli("show", "last", "--as", "internal", option).out
    project.cli("note", "last", "--masked", "--title", "A run", "-o", "note")
    assert all(
        "[19 words; mentions " in (project.folder / "note" / page).read_text() for page in ("note.md", "note.html")
    )
    assert "words; mentions" not in (project.folder / "note/note.json").read_text()
    project.cli("verify", "note")


def test_real_text_that_is_spelled_like_filler_stays(project):
    imported(project, FIVE)
    assert FIVE in project.cli("show", "last").out
