"""The `corrflow` command."""

import atexit
import gc
import importlib
import pkgutil
import sys

import typer

from corrflow.runtime.errors import InputError, explain, is_closed_pipe

from . import commands
from .arguments import with_shared_options
from .terminal import flush_output, tolerate_any_encoding, warn

# At Python's 700, collecting takes a fifth of a run that imports and compiles so much.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    help="Signal processing for noise that is not Gaussian.",
    epilog="Exit status: 0 success, 1 a failed run, 2 bad input. --debug shows tracebacks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    for command in importlib.import_module(module.name).COMMANDS:
        app.command()(with_shared_options(command))


def main() -> None:
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    tolerate_any_encoding()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or Python spends 0.3 s collecting numba's objects on its way out
    try:
        try:
            app(arguments, prog_name="corrflow")
        finally:
            flush_output()
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        if isinstance(error, OSError) and is_closed_pipe(error):  # typer sees only POSIX's kind
            sys.exit(1)
        warn(*(error.problems if isinstance(error, InputError) else [explain(error)]), kind="error")
        sys.exit(2 if isinstance(error, InputError) else 1)
