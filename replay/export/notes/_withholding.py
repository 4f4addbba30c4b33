"""Takes people and mount sources out of a twin's values, where the fixed wording of an error can have kept them."""

import re
from collections.abc import Callable

from ....schemas import Recording, name_and_address


def identity_remover(original: Recording) -> Callable[[str], str]:
    people = [original.run.recorded_by, *(file.owner for file in original.mounts + original.sources)]
    # A login such as `root` or `user` is also a common word, and taking that out would give it away.
    terms = {term for who in people if who and not (who.isalpha() and who.islower()) for term in name_and_address(who)}
    names = {file.name or "" for file in original.mounts}
    for source in filter(None, (file.source for file in original.mounts)):
        steps = source.split("/")
        # Code often gives a source by a relative path. A mount's name is shown anyway.
        tails = ("/".join(steps[at:]) for at in range(len(steps)))
        terms.update(tail for tail in tails if not any(f"/{name}".endswith(f"/{tail}") for name in names))
    choices = "|".join(re.escape(term) for term in sorted(filter(None, terms), key=len, reverse=True))
    pattern = re.compile(rf"(?<!\w)(?:{choices or '(?!)'})(?!\w)", re.IGNORECASE)
    return lambda text: pattern.sub("(withheld)", text)
