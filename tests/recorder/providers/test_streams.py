import pytest

from tracemask.recorder.providers import read_events, write_event


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_events_are_read_with_any_line_end_and_without_the_last_blank_line(line_end):
    data = ': ping\n\nevent: a\ndata: {"a":\ndata: "x\u2028é"}\n\nevent: empty\n\ndata:[DONE]'.encode()
    assert read_events(data.replace(b"\n", line_end)) == [{"a": "x\u2028é"}, "[DONE]"]


def test_an_event_can_be_as_large_as_an_image():
    event = {"image": "a" * (3 << 20)}
    assert read_events(write_event(event)) == [event]
