"""`.env` files. Each value keeps its quotes, which loaders treat differently. Comment lines go."""

import functools
import re
from pathlib import PurePosixPath

from ....schemas import Value
from ._registry import Reading
from ._shapes import as_fields, as_text
from ._tree import Encoded, Names

ORDER = 51
_SETTING = re.compile(r"(export )?([A-Za-z_][\w.]*)=(.*)")


class SingleQuoted(str):
    pass


class DoubleQuoted(str):
    """What stands between the quotes, with its escapes as they are."""


def read_text(text: str, reading: Reading) -> Encoded | None:
    if reading.name is None or not (reading.suffix == ".env" or PurePosixPath(reading.name).name.startswith(".env")):
        return None
    settings, exported = Names(), False
    for line in re.split(r"\r?\n", text):
        if line.strip()[:1] not in ("", "#"):
            found = _SETTING.fullmatch(line)
            if found is None:
                return None
            settings[found[2]], exported = _leaf(found[3]), exported or bool(found[1])
    return Encoded(
        ".env", settings, functools.partial(_write, "export " * exported, "\r\n" if "\r\n" in text else "\n")
    )


def _leaf(value: str) -> str:
    if re.fullmatch(r"'[^']*'", value):
        return SingleQuoted(value[1:-1])
    return DoubleQuoted(value[1:-1]) if re.fullmatch(r'"(?:[^"\\]|\\.)*+"', value) else value


def _write(prefix: str, end: str, settings: Value) -> str:
    named = {re.sub(r"[^\w.]", "_", as_text(key)) or "_": leaf for key, leaf in as_fields(settings).items()}
    return "".join(f"{prefix}{key}={_spelled(leaf)}{end}" for key, leaf in named.items())


def _spelled(leaf: Value) -> str:
    text = as_text(leaf)
    if not re.search("[\r\n]", text):
        quote = "'" if isinstance(leaf, SingleQuoted) else '"' if isinstance(leaf, DoubleQuoted) else ""
        if not quote or _leaf(quote + text + quote) == text:
            return quote + text + quote
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n").replace("\r", "\\r") + '"'
