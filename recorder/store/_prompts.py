"""Hashes a conversation's prompts in time that grows with what is new in each, not with the whole history."""

import hashlib
import json

from ...schemas import Message, prompt_sha256

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode


class PromptHasher:
    """Gives what `prompt_sha256` gives."""

    def __init__(self) -> None:
        self._numbers: list[int] = []
        self._digest = hashlib.sha256()

    def sha256(self, messages: list[Message], ranges: list[list[int]]) -> str:
        """`ranges` are the messages' numbers in one `History`."""
        if len(messages) < 2:
            return prompt_sha256(messages)
        numbers = [number for start, stop in ranges for number in range(start, stop)]
        done = len(self._numbers) if numbers[: len(self._numbers)] == self._numbers else 0
        digest = self._digest if done else hashlib.sha256()
        if new := messages[done:]:
            try:
                text = _encode(new)
            except (TypeError, ValueError):
                return prompt_sha256(messages)
            digest.update((("," if done else "[") + text[1:-1]).encode("utf-8", "surrogatepass"))
        self._numbers, self._digest = numbers, digest
        digest = digest.copy()
        digest.update(b"]")
        return digest.hexdigest()
