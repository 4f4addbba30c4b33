import sys
from pathlib import Path
from typing import Annotated

import typer

from ..arguments import command


@command("Read")
def view(
    code: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR", help="A folder whose code replay may execute. When you are alone, the current one."
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="By default 8517, or a free one.")
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Where browsers reach the viewer, such as a proxy.")
    ] = None,
    link: Annotated[
        bool, typer.Option("--link", help="Print a private sign-in link although the viewer is shared.")
    ] = False,
    browser: Annotated[bool, typer.Option(help="Open a browser, when started from a terminal.")] = True,
    as_: Annotated[
        str | None, typer.Option("--as", metavar="TIER", help="Give nobody more than this clearance.")
    ] = None,
) -> None:
    """Browse, search and replay runs in a browser.

    Alone, you get a private link. To share the viewer, give people tokens with `tracemask users`, or name an OIDC
    provider in the policy.
    """
    from ...recorder.store import open_store
    from ...viewer import is_shared, serve

    store = open_store(create=True)
    store.keyring.unlock()  # Later there is nobody at the terminal to ask.
    alone = not is_shared(store, host, url)
    clearance = as_ or store.keyring.clearance
    serve(
        store,
        links={store.who: clearance} if clearance and (alone or link) else {},
        code=code or ([Path()] if alone else []),
        port=port,
        open_browser=browser and sys.stdout.isatty(),
        host=host,
        url=url,
        ceiling=as_,
    )
