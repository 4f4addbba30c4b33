"""Identifiers that python-stdnum validates, most of them by their check digits."""

import random
import string
from importlib import import_module

from ._vocabulary import Vocabulary

_SLOTS = {"#": string.digits, "@": string.ascii_uppercase}


class Identifiers(Vocabulary):
    """`module` is the validator within stdnum. In `layouts`, which draws follow, `#` is a digit and `@` a capital."""

    def __init__(self, name: str, module: str, shape: str, layouts: str) -> None:
        super().__init__(name, module, shape)
        self._module = f"stdnum.{module}"
        self._layouts = layouts.split("|")

    def has(self, text: str) -> bool:
        return bool(self.fits(text) and import_module(self._module).is_valid(text.replace(" ", "")))

    def draw(self, rng: random.Random) -> str:
        """Draws until the check digits happen to be right, which needs no knowledge of each scheme's arithmetic."""
        layout = rng.choice(self._layouts)
        while True:
            text = "".join(rng.choice(_SLOTS[slot]) if slot in _SLOTS else slot for slot in layout)
            if self.has(text := self._completed(text)):
                return text

    def _completed(self, text: str) -> str:
        """Works out the two check digits of ISO 7064, which only one draw in 97 would have by luck."""
        if self.topic == "iban":
            return f"{text[:2]}{import_module(self._module).calc_check_digits(text)}{text[4:]}"
        if self.topic == "lei":
            return f"{text[:-2]}{import_module('stdnum.iso7064.mod_97_10').calc_check_digits(text[:-2])}"
        return text
