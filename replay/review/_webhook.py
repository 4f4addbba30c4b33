"""Tells a webhook of twins, requests and answers. A message is made from a file's name and its run's skeleton alone."""

import re
from collections.abc import Iterator, Sequence

import httpx2

from ...schemas import BadInput, RunSkeleton
from ..display import iso_time
from ..reader import TOLD, Filters, Reader, write_record

_EVENT = re.compile(r"twins/([0-9a-f]+)\.[^.]+\.(?:\d+|(request|answer)-[0-9a-f]{32})\.([^.]+)(\.pending)?")
_WORDS = {
    "twin_released": "has a twin for {} readers",
    "twin_pending": "has a twin for {} readers that waits for an approval",
    "request": "has a request from a reader cleared for {}",
    "answer": "has an answer for a reader cleared for {}",
}
_TIMEOUT = 10
_MOST_AT_ONCE = 50


class NotDelivered(Exception):
    """Its message never has the URL, which is often a secret."""


class Webhook:
    def __init__(self, url: str) -> None:
        try:
            self._url = httpx2.URL(url)
        except (httpx2.InvalidURL, ValueError):
            self._url = httpx2.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise BadInput("--webhook is not a valid URL. Write it as https://HOST/PATH.")

    def tell(self, reader: Reader, names: Sequence[str]) -> None:
        """Of each file that has no mark yet. A mark is written after the delivery, so none is lost in a restart."""
        for _, (name, message) in zip(range(_MOST_AT_ONCE), _untold(reader, names), strict=False):
            try:
                status = httpx2.post(self._url, json=message, timeout=_TIMEOUT).status_code
            except httpx2.HTTPError as error:
                raise NotDelivered(f"it cannot be reached ({type(error).__name__})") from None
            if not 200 <= status < 300:
                raise NotDelivered(f"it answers with status {status}")
            write_record(reader.store, name + TOLD, reader.store.tiers.lowest)


def _untold(reader: Reader, names: Sequence[str]) -> Iterator[tuple[str, dict[str, object]]]:
    stored = set(names)
    matches = [match for name in names if name + TOLD not in stored and (match := _EVENT.fullmatch(name))]
    matches = [match for match in matches if match[3] in reader.store.tiers.names]
    found = reader.runs(Filters(run_ids=tuple({match[1] for match in matches}))) if matches else []
    runs = {run.run_id: run for run in found if not run.purged_at}
    for match in sorted(matches, key=lambda match: match[2] == "answer"):
        if run := runs.get(match[1]):
            yield match[0], _message(match[2] or ("twin_pending" if match[4] else "twin_released"), run, match[3])


def _message(event: str, run: RunSkeleton, clearance: str) -> dict[str, object]:
    # A chat service reads markup in `text`, so the agent's name is not in it.
    text = f"tracemask: run {run.run_id[:8]} {_WORDS[event].format(clearance)}."
    skeleton = {name: getattr(run, name) for name in ("run_id", "name", "tier", "status", "failed_steps")}
    return {"event": event, "clearance": clearance, "text": text, **skeleton, "started_at": iso_time(run.started_at)}
