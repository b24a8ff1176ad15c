"""The `bpkit` command. Each command parses, calls and prints, and imports only what it runs."""

import io
import os
import sys
from typing import Annotated

import typer

import bpkit
from bpkit.cli import components, models, training
from bpkit.cli.console import handled

app = typer.Typer(
    help="Train classical backpropagation networks on tables.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    training.run,
    training.validate,
    training.compare,
    models.predict,
    models.evaluate,
    components.plugins,
    components.schema,
):
    app.command()(handled(command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"bpkit {bpkit.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # bpkit shares the work among cores itself, so BLAS need not start threads of its own.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="bpkit")
