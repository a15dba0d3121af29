"""Arguments that several commands share."""

import functools
import inspect
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from corrflow.flowgraphs import examples
from corrflow.runtime.errors import InputError, suggestion

from .terminal import warn

if TYPE_CHECKING:
    from corrflow.runtime import Flowgraph

GraphName = Annotated[
    str, typer.Argument(metavar="GRAPH", help="A flowgraph file, or an example's name.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Set a variable or a block.parameter. May be repeated."
    ),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the outputs.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of all random blocks.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="Also use the blocks in this folder. May be repeated."),
]
NoJit = Annotated[
    bool, typer.Option("--no-jit", help="Run every kernel as Python: slowly, for a debugger.")
]


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give --plugins and --no-jit to a command that takes a graph."""
    signature = inspect.signature(command)
    if "graph" not in signature.parameters:
        return command

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def extended(plugins: Plugins = None, no_jit: NoJit = False, **arguments: Any) -> None:
        disable_jit(no_jit)
        load_plugins(plugins)
        command(**arguments)

    shared = [*inspect.signature(extended, follow_wrapped=False).parameters.values()][:2]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*signature.parameters.values(), *shared)]
    vars(extended)["__signature__"] = signature.replace(parameters=parameters)
    extended.__annotations__ = {p.name: p.annotation for p in parameters}
    return extended


def disable_jit(wanted: bool) -> None:
    if wanted:  # numba reads this when it is imported, here and in worker processes
        os.environ["NUMBA_DISABLE_JIT"] = "1"
        # The library's kernels compute with infinities, which only NumPy's scalars remark on.
        warnings.filterwarnings("ignore", category=RuntimeWarning, module=r"corrflow\.")


def load_plugins(folders: list[Path] | None, *, thorough: bool = False) -> None:
    """Warn of plugins that fail; if `thorough`, import even those that load lazily."""
    from corrflow.runtime.plugins.discovery import use_plugins
    from corrflow.runtime.registry import default_registry

    if missing := [folder for folder in folders or () if not folder.is_dir()]:
        raise InputError(*(f"--plugins takes a folder, and {path} is not one." for path in missing))
    use_plugins(*folders or ())
    if thorough:
        default_registry().all()
    warn(*default_registry().problems)


def graph_path(name: str) -> Path:
    if os.path.isfile(name):  # noqa: PTH113 (never raises)
        return Path(name)
    if name in (shipped := examples()):
        return shipped[name]
    hint = suggestion(name, shipped) or "`corrflow examples` lists the examples."
    raise InputError(f"there is no flowgraph file or example '{name}'. {hint}")


def load_flowgraph(name: str) -> "Flowgraph":
    from corrflow.runtime import Flowgraph

    return Flowgraph.load(graph_path(name))


def parse_settings(settings: list[str] | None) -> dict[str, str]:
    if bad := [setting for setting in settings or () if "=" not in setting]:
        raise InputError(*(f"--set takes NAME=VALUE, not '{setting}'." for setting in bad))
    return {name.strip(): value for name, _, value in (s.partition("=") for s in settings or ())}
