"""A twin follows from the skeleton, the rounded structure, each column's commonest format and `disclosed`."""

import csv
import io
import random
from collections import Counter, defaultdict

import pytest

from support.bugs import Bug, rerun, table
from tracemask.replay.reader import Reader

LOOP = rerun("""
    for row in rows():
        assert row["status"] in ("employed", "dismissed", "retired") and 18 <= int(row["age"]) <= 70
        float(row["bonus"])
    """)
LOOK_UP = rerun(
    """
    person = next(row for row in rows() if row["id"] == wanted)
    if person["status"] == "dismissed":
        raise PermissionError
    """,
    "wanted",
)


def staff(secrets, count):
    """Whatever the secrets, each column has the same commonest format."""
    rng = random.Random(secrets)

    def word():
        return "".join(rng.choices("bcdfghjklmnpqrstvwxz", k=rng.randint(4, 11)))

    wards = [word() for _ in range(rng.randint(2, 5))]
    return [
        {
            "id": f"{word()[:2].upper()}-{number}",
            "name": f"{word().title()} {word().title()}",
            "status": rng.choice(["employed", "dismissed", "retired"]),
            "age": rng.choice([18, 70, rng.randint(19, 69)]),
            "balance": f"{rng.choice([1, 1, 1, 1, -1]) * rng.uniform(100, 999):.2f}",
            "salary": rng.randint(100_000, 180_000) if rng.random() < 0.25 else rng.randint(20_000, 99_999),
            "end": f"20{rng.randint(10, 24)}-0{rng.randint(1, 9)}-1{rng.randint(0, 9)}" * (rng.random() < 0.7),
            "department": rng.choice(wards),
            "bonus": f"{rng.uniform(100, 999):.2f}",
        }
        for number in rng.sample(range(10_000, 99_999), count)
    ]


def with_bad_row(secrets, count):
    people, rng = staff(secrets, count), random.Random(secrets)
    people[rng.randrange(1, count - 1)]["bonus"] = f"{rng.randint(100, 999)},{rng.randint(11, 99)}"
    return Bug(LOOP, {"people.csv": table(people)}), people


def with_dismissal(secrets, count):
    people = staff(secrets, count)
    wanted = random.Random(secrets).choice([person for person in people[1:-1] if person["status"] == "dismissed"])
    return Bug(LOOK_UP, {"people.csv": table(people)}, [wanted["id"]]), people


def twin_of(project, bug):
    bug.set_up(project)
    assert project.cli("twin", "last", "--as", "internal", "--json").json["verdict"] == "reproduced"
    return project.read(clearance="internal")


@pytest.fixture
def one_seed(monkeypatch):
    original = Reader.original

    def seeded(reader, run_id):
        found = original(reader, run_id)
        found.seed = b"the same for every run"
        return found

    monkeypatch.setattr(Reader, "original", seeded)


@pytest.mark.parametrize("make", [with_bad_row, with_dismissal])
def test_runs_with_the_same_disclosed_have_the_same_twin(project, one_seed, make):
    by_account = defaultdict(list)
    for secrets in range(4):
        twin = twin_of(project, make(secrets, random.Random(secrets).randint(196, 204))[0])
        steps = [[step.input, step.output, step.error and step.error.message] for step in twin.steps]
        by_account[tuple(twin.twin.disclosed)].append((steps, twin.mounts[0].read()))
    assert len(by_account) == 1, list(by_account)
    for first, *others in by_account.values():
        assert others == [first] * 3


FACTS = {
    "sign": lambda row: str(row["balance"]).startswith("-"),
    "magnitude": lambda row: len(str(row["salary"])),
    "blank": lambda row: not row["end"],
    "named category": lambda row: row["status"],
    "other category": lambda row: row["department"],
}


def test_a_twins_row_is_no_help_in_guessing_the_real_row(project):
    """A guesser learns from 200 known rows what a twin's cell means, and is tried on the other 200."""
    bug, people = with_bad_row("guessing", 400)
    mocks = list(csv.DictReader(io.StringIO(twin_of(project, bug).mounts[0].read().decode())))
    for name, fact in FACTS.items():
        pairs = [(fact(mock), fact(real)) for mock, real in zip(mocks, people, strict=True)]
        learned = defaultdict(Counter)
        for seen, real in pairs[:200]:
            learned[seen][real] += 1
        right = sum(learned[seen].most_common(1)[0][0] == real for seen, real in pairs[200:])
        without = max(Counter(real for _, real in pairs[200:]).values())
        # Three standard deviations of 200 guesses at one in three.
        assert right <= without + 20, name
