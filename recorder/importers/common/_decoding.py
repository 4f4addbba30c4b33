"""From a file's bytes to JSON values, for files as people save them."""

import codecs
import json
import re
from collections.abc import Callable

from ....schemas import BadCompression, BadInput, Compression, Foreign, UnpacksTooLarge, decompress, unicode_encoding_of

LARGEST_FILE = 512 << 20
DEEPEST = 100

Warn = Callable[[str], None]

_COLOURS = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# The Ctrl-Z is how DOS ends a file, and the record separator is how RFC 7464 starts a value.
_BLANK = re.compile(r"[\s,\ufeff\x00\x1a\x1e]*")
_START = re.compile(r'\{\s*(?:["}]|\Z)|\[\s*(?:[\[{\]]|\Z)')
_START_IN_LINE = re.compile(r'\[?\{ *"|[\[{]$')
_LINE_STARTS_VALUE = re.compile(r'^\s?(?:\{"|\[?\{\s*$|\[\{)', re.MULTILINE)


class TooLarge(BadInput):
    """Past a limit on size."""


def unpacked(data: bytes, compression: Compression, limit: int, warn: Warn | None = None) -> bytes:
    """Data that is cut off is an error, unless there is a `warn` to report it to."""
    try:
        content, cut_off = decompress(data, compression, limit)
    except UnpacksTooLarge:
        raise TooLarge(f"it unpacks to more than {limit >> 20} MB. Split it into smaller pieces.") from None
    except BadCompression:
        raise BadInput(f"its {compression} data is damaged. Use a good copy.") from None
    if cut_off:
        if warn is None:
            raise BadInput(f"its {compression} data is cut off. Send it again.")
        warn(f"its {compression} data is cut off, so only the start was read.")
    return content


def decode_text(data: bytes) -> str:
    encoding = unicode_encoding_of(data)
    data = data.removeprefix(encoding.mark)
    try:
        # An incremental decoder drops a last character that was cut in half, where `decode` would fail.
        return codecs.getincrementaldecoder(encoding.name)("surrogatepass").decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"line {line} is not {encoding.label} text. Save the file as UTF-8.") from None


def too_deep(value: Foreign) -> bool:
    level = [value]
    for _ in range(DEEPEST):
        level = [
            item
            for holder in level
            if isinstance(holder, dict | list)
            for item in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(item, dict | list)
        ]
        if not level:
            return False
    return True


def structured(value: Foreign) -> Foreign:
    """The object or list that a text holds as JSON, or else the value as it is."""
    if not isinstance(value, str) or value[:16].lstrip()[:1] not in ("{", "["):
        return value
    try:
        found = json.loads(value)
    except (ValueError, RecursionError):
        return value
    return value if value.count("[") + value.count("{") > DEEPEST and too_deep(found) else found


def json_values(text: str, warn: Warn) -> list[Foreign]:
    """The objects and lists in a text: one document, JSON Lines or concatenated documents, among other lines."""
    text = _COLOURS.sub("", text) if "\x1b" in text else text
    text = text if "\n" in text else text.replace("\r", "\n")
    decoder = json.JSONDecoder()
    values: list[Foreign] = []
    at, skipped, first_skipped = 0, 0, 0

    def line_of(position: int) -> int:
        return text.count("\n", 0, position) + 1

    while (at := _past_blanks(text, at)) < len(text):
        if not _START.match(text, at):
            end = _line_end(text, at)
            offset = _value_in_line(text[at:end].rstrip(), text[end : end + 200])
            if offset is None:
                at, skipped, first_skipped = end, skipped + 1, first_skipped if skipped else at
                continue
            at += offset
        try:
            value, end = decoder.raw_decode(text, at)
            if too_deep(value):
                raise RecursionError
        except RecursionError:
            raise BadInput(
                f"the JSON at line {line_of(at)} is nested more than {DEEPEST} levels deep. Flatten or remove it."
            ) from None
        except json.JSONDecodeError as error:
            if values and _is_cut_off(text, at, error):
                warn(f"the last record, at line {line_of(at)}, is cut off and was left out.")
                break
            what = "is cut off at" if _is_cut_off(text, at, error) else "is not valid at"
            raise BadInput(
                f"the JSON {what} line {error.lineno}, column {error.colno} ({error.msg.removesuffix(' at')}). "
                "Correct it, or export the file again."
            ) from None
        except ValueError:
            raise BadInput(f"the JSON at line {line_of(at)} holds a number that is too long. Quote it.") from None
        values.append(value)
        at = end
    if skipped and values:
        warn(f"skipped {skipped:,} line(s) of text that is not JSON, the first at line {line_of(first_skipped)}.")
    return values


def _past_blanks(text: str, at: int) -> int:
    found = _BLANK.match(text, at)
    return found.end() if found else at


def _line_end(text: str, at: int) -> int:
    end = text.find("\n", at)
    return len(text) if end < 0 else end


def _value_in_line(line: str, following: str) -> int | None:
    """Where a value starts after a prefix, such as a logger's time stamp."""
    found = _START_IN_LINE.search(line)
    if found is None:
        return None
    rest = line[found.start() :]
    whole = _START.match(rest + following + ".") if len(rest) == 1 else structured(rest) is not rest
    return found.start() if whole else None


def _is_cut_off(text: str, start: int, error: json.JSONDecodeError) -> bool:
    """Whether a broken value is the last one, and broke on its last line. A prompt may follow it."""
    first_line, last_line = _line_end(text, start), _line_end(text, error.pos)
    in_a_string = error.msg.startswith(("Unterminated", "Invalid control"))
    if not in_a_string and any(bracket in text[error.pos : last_line] for bracket in "}]"):
        return False
    if text[start:first_line].strip() not in ("{", "[", "[{"):
        return not _LINE_STARTS_VALUE.search(text, first_line) and '":' not in text[first_line:]
    return not text[last_line:].strip()
