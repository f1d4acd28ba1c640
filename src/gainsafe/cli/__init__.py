"""The `gainsafe` command. Each name in COMMANDS is a module here, which imports its libraries when run."""

import io
import sys
from importlib import import_module

import typer

from gainsafe.cli.output import printable
from gainsafe.errors import GainsafeError, missing_jax_explained

COMMANDS: tuple[str, ...] = (
    "tune",
    "identify",
    "init",
    "ask",
    "tell",
    "measure",
    "add",
    "status",
    "best",
    "predict",
    "schedule",
    "run",
    "report",
    "ui",
    "export",
    "certify",
    "demo",
)

app = typer.Typer(
    help="Tune a feedback controller on the machine itself, in a few trials, within your limits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for name in COMMANDS:
    app.command(name)(import_module(f"gainsafe.cli.{name}").command)


def main(args: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page lacks most signs
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with missing_jax_explained():
            app(args, prog_name="gainsafe")
    except GainsafeError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
