import pytest
from pydantic import ValidationError

from tracemask.schemas import Policy


def test_a_policy_without_wording_approves_nothing():
    wording = Policy.model_validate({"version": 1, "tiers": ["low", "high"]}).wording
    assert (wording.errors, wording.fields, wording.values, wording.prompts) == ((), (), (), ())


@pytest.mark.parametrize(
    ("template", "pieces"),
    [
        ("user not found", ("user not found",)),
        ("flight {} not available on date {}", ("flight ", " not available on date ", "")),
        ('{{"error": "{}"}}', ('{"error": "', '"}')),
        ("{} failed", ("", " failed")),
    ],
)
def test_a_template_gives_its_fixed_pieces(template, pieces):
    assert Policy.model_validate({"wording": {"errors": [template]}}).wording.error_templates == [pieces]


@pytest.mark.parametrize("template", ["no {name} here", "open {", "close }", "{0}", "{:>3}"])
def test_a_template_with_a_stray_brace_is_refused(template):
    with pytest.raises(ValidationError, match="in template 2, write a gap as"):
        Policy.model_validate({"wording": {"errors": ["fine", template]}})


def test_a_prompt_is_named_by_its_digest():
    assert Policy.model_validate({"wording": {"prompts": ["AB" * 32]}}).wording.prompts == ("ab" * 32,)
    with pytest.raises(ValidationError, match="64 hex digits"):
        Policy.model_validate({"wording": {"prompts": ["You are a helpful agent."]}})
