"""Valid telephone numbers, by the numbering plans in the phonenumbers package."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal

from ._vocabulary import Vocabulary

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

Style = Literal["compact", "standard", "dashed", "any"]
"""Digits alone; grouped as the country does it; those groups joined by hyphens; or any punctuation."""

STYLES: tuple[Style, ...] = ("compact", "standard", "dashed", "any")
INTERNATIONAL = r"\+[1-9][0-9 ().-]{5,20}[0-9]"
NATIONAL = r"[0-9(][0-9 ().-]{5,18}[0-9]"
NORTH_AMERICAN = r"\([2-9][0-9]{2}\) [2-9][0-9]{2}-[0-9]{4}"
# The digits that tell a mobile network from another, which a draw takes from the plan's own example.
_LEADING_DIGITS = 3


class Phones(Vocabulary):
    """Numbers in international form, or in the national form of `region`."""

    def __init__(self, region: str | None, style: Style) -> None:
        name = "a telephone number in national form" if region else "a telephone number"
        super().__init__(name, "telephone", NATIONAL if region else INTERNATIONAL)
        self._region = region
        self._style = style

    def in_style(self, style: Style) -> "Phones":
        return phones(self._region, style)

    def has(self, text: str) -> bool:
        if not self.fits(text) or not (number := _valid_number(text, self._region)):
            return False
        if self._style != "any":
            return text == self._written(number)
        # Parsing forgives a missing trunk prefix, which would make a number valid in many more countries.
        return not self._region or _digits(text) == _digits(self._written(number))

    def draw(self, rng: random.Random) -> str:
        region = self._region or rng.choice(main_regions())
        example = _example(region)
        for _ in range(50):
            ending = "".join(rng.choices("0123456789", k=len(example) - _LEADING_DIGITS))
            if number := _valid_number(example[:_LEADING_DIGITS] + ending, region):
                text = self._written(number)
                if self.has(text):
                    return text
        import phonenumbers

        return self._written(phonenumbers.parse(example, region))

    def _written(self, number: "PhoneNumber") -> str:
        from phonenumbers import PhoneNumberFormat, format_number

        text = format_number(number, PhoneNumberFormat.NATIONAL if self._region else PhoneNumberFormat.INTERNATIONAL)
        if self._style in ("compact", "dashed"):
            return ("-" if self._style == "dashed" else "").join(re.findall(r"\+?[0-9]+", text))
        return text


@cache
def phones(region: str | None, style: Style) -> Phones:
    return Phones(region, style)


@cache
def main_regions() -> list[str]:
    """One region for each dialling code."""
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

    return sorted(regions[0] for regions in COUNTRY_CODE_TO_REGION_CODE.values() if regions[0] != "001")


def regions_named(hint: Sequence[str]) -> Iterator[str]:
    """The regions in a column's name, such as `uk_phone` or `phone_singapore`."""
    import pycountry

    for word in hint:
        # As in "phone_no", "phone_id" and "to_phone".
        if word in ("no", "nr", "id", "to", "in", "is", "at", "by", "my", "cc"):
            continue
        country = pycountry.countries.get(alpha_2="gb" if word == "uk" else word) or pycountry.countries.get(name=word)
        if country and _example(country.alpha_2):
            yield country.alpha_2


@cache
def _example(region: str) -> str:
    """The digits of the plan's example of a mobile number, or none if the region has no plan."""
    from phonenumbers import PhoneNumberType, example_number, example_number_for_type, national_significant_number

    number = example_number_for_type(region, PhoneNumberType.MOBILE) or example_number(region)
    return national_significant_number(number) if number else ""


def _valid_number(text: str, region: str | None) -> "PhoneNumber | None":
    import phonenumbers

    try:
        number = phonenumbers.parse(text, region)
    except phonenumbers.NumberParseException:
        return None
    return number if phonenumbers.is_valid_number(number) else None


def _digits(text: str) -> str:
    return re.sub("[^0-9]", "", text)
