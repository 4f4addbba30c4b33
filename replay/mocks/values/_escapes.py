"""Letters that are written as codes: in JSON or a repr inside other text, in a web address, in HTML or in mail.

They are masked as the words that they spell. Each code as an identifier of its own would be a substitution cipher.
"""

import re
from collections.abc import Callable

_HEX = "[0-9A-Fa-f]"
ESCAPED = (
    rf"(?:\\{{1,4}}u{_HEX}{{4}})++|(?:\\{{1,4}}x[89A-Fa-f]{_HEX})++|(?:&#[0-9]{{2,6}};)++|(?:&#x{_HEX}{{2,5}};)++"
    rf"|(?:%[C-Fc-f]{_HEX}(?:%[89ABab]{_HEX})++)++|(?:=[C-F][0-9A-F](?:=[89AB][0-9A-F])++)++"
)
_CODE = re.compile(rf"(\\+[ux]|&#x?|[%=])({_HEX}+)")


def mask_escaped(text: str, mask: Callable[[str], str]) -> str:
    """`text` matches `ESCAPED`. Its mock is escaped in the same way."""
    found = _CODE.findall(text)
    mark, end = found[0][0], ";" * text.endswith(";")
    codes = [int(code, 10 if mark == "&#" else 16) for _, code in found]
    if end or mark.endswith("u"):
        spelled = "".join(map(chr, codes)).encode("utf-16-be", "surrogatepass").decode("utf-16-be", "surrogatepass")
        mock = mask(spelled)
        units = mock.encode("utf-16-be", "surrogatepass")
        codes = list(map(ord, mock)) if end else [int.from_bytes(units[at : at + 2]) for at in range(0, len(units), 2)]
        style = "d" if mark == "&#" else "04x"
    else:
        codes = list(mask(bytes(codes).decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape"))
        style = "02x" if mark.endswith("x") else "02X"
    return "".join(chr(code) if code < 128 and chr(code).isalnum() else f"{mark}{code:{style}}{end}" for code in codes)
