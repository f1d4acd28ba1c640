"""`gainsafe ui`: the page for the bench."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    spec: Annotated[
        Path, typer.Argument(metavar="[SPEC]", help="The study's TOML spec. It need not exist yet.")
    ] = Path("study.toml"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Open a page that goes from a log to gains, with no spec to write."""
    import sys
    import threading
    import webbrowser

    from gainsafe.web import Server

    server = Server(spec, port)
    print(server.address, flush=True)
    print("Whoever has this address can change the study. Ctrl+C stops the page.", file=sys.stderr)
    if not no_browser:
        threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
    server.run()
