from pathlib import Path
from typing import Annotated

import typer

from ..arguments import command
from ..terminal import count, say


@command("Record")
def collect(
    tier: Annotated[
        str | None,
        typer.Option("--tier", metavar="TIER", help="The least tier of what comes in. With no label, the top one."),
    ] = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 4318,
    tokens: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Senders' tokens, one a line, each with its least tier after a space."),
    ] = None,
    upstream: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Also record model calls: forward them to this API, such as https://api.openai.com."
        ),
    ] = None,
) -> None:
    """Receive OpenTelemetry traces, or record as a proxy. Traces come over OTLP/HTTP; the proxy is for model calls.

    A single token can be given in TRACEMASK_TOKEN.
    """
    from ...recorder.importers.receiver import listen, make_receiver, read_tokens, serve
    from ...recorder.store import open_store

    given, proxy = read_tokens(tokens), None
    if upstream is not None:
        from ...recorder.proxy import Proxy

        proxy = Proxy(upstream)
    with listen(host, port, with_tokens=bool(given)) as listener:
        store = open_store(create=True)
        receiver = make_receiver(store, tier, given, proxy)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

        def ready() -> None:
            least = "their token's tier" if any(given.values()) else store.tiers.parse(tier or store.tiers.top)
            say(f"Receiving traces at {url}/v1/traces into {store.folder}, as {least} or higher.")
            say(f"Set OTEL_EXPORTER_OTLP_ENDPOINT={url} and OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf.", "dim")
            if proxy:
                say(f"Recording model calls: use {url}/v1 as OpenAI's base URL, or {url} as Anthropic's.")
            if store.keyring.clearance:
                say("This keyring can also read. One from `tracemask keys issue --recorder` is enough here.", "dim")

        serve(receiver, listener, proxy, ready)
    say(f"Stopped. Stored {count(receiver.stored, 'step')} from traces.")
