"""The survey tells forms from shapes, many at a time. It must agree with telling them one by one."""

from hypothesis import example, given
from hypothesis import strategies as st

from tracemask.replay.mocks._forms import form_of, kind_of, survey_forms


@given(st.lists(st.text("0129aeEZ -:./@,+$?\0é张", max_size=12)))
@example(["yes", "False", "hello", "2020-01-02", "12:30:00", "1e5", "5 May 2020", " no ", "Zoë", "a" * 90, "9" * 90])
def test_forms_that_are_told_together_are_those_that_are_told_alone(texts):
    assert survey_forms(texts) == ({text: form_of(text) for text in texts}, {text: kind_of(text) for text in texts})
