"""The check letter of Singapore's NRIC and FIN, which python-stdnum lacks."""

_WEIGHTS = (2, 7, 6, 5, 4, 3, 2)
_SERIES = {
    "S": (0, "JZIHGFEDCBA"),
    "T": (4, "JZIHGFEDCBA"),
    "F": (0, "XWUTRQPNMLK"),
    "G": (4, "XWUTRQPNMLK"),
    "M": (3, "XWUTRQPNJLK"),
}


def nric_check_letter(body: str) -> str:
    """The capital that follows a series letter, in either case, and seven digits."""
    offset, letters = _SERIES[body[0].upper()]
    return letters[(offset + sum(int(digit) * weight for digit, weight in zip(body[1:], _WEIGHTS, strict=True))) % 11]
