"""The `corrflow` command. Each subcommand is a thin module that imports what it needs when called."""

import sys

import typer

from corrflow.runtime.errors import InputError, explain

from . import listing, run

app = typer.Typer(
    help="Signal processing for noise that is not Gaussian.",
    epilog="Exit status: 0 for success, 1 for a failed run, 2 for bad input. --debug shows tracebacks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run.run)
app.command()(run.check)
app.command()(listing.blocks)
app.command()(listing.examples)


def main() -> None:
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    try:
        app(arguments, prog_name="corrflow")
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        for message in error.problems if isinstance(error, InputError) else [explain(error)]:
            print(f"error: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
