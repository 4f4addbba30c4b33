"""Which of a run's settings a twin keeps: names that the code spells, and values that say nothing."""

import ast

from ....recorder.ambient import CLIENT_SETTINGS
from ....recorder.credentials import REMOVED
from ....schemas import Recording, Value
from ..names import CodeNames, words_of_name

_LEVELS = ("debug", "info", "warning", "error", "critical")
_CONVENTIONS = (_LEVELS, tuple(map(str.upper, _LEVELS)), ("on", "off"))
_FLAG = ("0", "1")


def learn_settings(recording: Recording, names: CodeNames) -> set[str]:
    """The variables whose names stay. A prefix and a field make such a name, and a word of the data does not."""
    steps = [step for step in recording.steps if step.kind == "settings" and isinstance(step.output, dict)]
    given = {name: value for step in steps for name, value in step.output.items()}
    if not given:
        return set()
    spelt = [name for name in given if name in CLIENT_SETTINGS or names.words.issuperset(words_of_name(name))]
    names.add_names(spelt)
    fields = dict.fromkeys(_flags(names), _FLAG) | {field: tuple(map(str, of)) for field, of in names.enums.items()}
    for name in spelt:
        declared = [members for field, members in fields.items() if f"_{name}".lower().endswith(f"_{field.lower()}")]
        if members := next((members for members in (*declared, *_CONVENTIONS) if given[name] in members), None):
            names.enums[name] = members
    return set(spelt)


def _flags(names: CodeNames) -> list[str]:
    fields = (node for tree in names.trees for node in ast.walk(tree) if isinstance(node, ast.AnnAssign))
    return [ast.unparse(field.target) for field in fields if ast.unparse(field.annotation).startswith("bool")]


def says_nothing(value: Value) -> bool:
    return value is None or value == REMOVED
