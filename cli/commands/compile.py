"""`corrflow compile`."""

import time
import warnings
from typing import Annotated, Any

import typer

from corrflow import flowgraphs
from corrflow.runtime.errors import InputError, suggestion

from ..arguments import Plugins, load_plugins


def compile(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Blocks, families or examples; by default all."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Compile kernels ahead of time, so that no first run waits for them."""
    import loky
    from rich.progress import track

    from corrflow.runtime.engine.threads import thread_count
    from corrflow.runtime.native.jit import cache_folder
    from corrflow.runtime.registry import default_registry
    from corrflow.runtime.testing.precompile import compile_runtime

    load_plugins(plugins, thorough=True)
    families: dict[str, list[str]] = {}
    for name, cls in default_registry().all().items():
        families.setdefault(cls.spec.family, []).append(name)
    examples = flowgraphs.examples()
    known = {name: [name] for name in examples} | families
    known |= {name: [name] for members in families.values() for name in members}
    for name in names or ():
        if name not in known:
            raise InputError(
                f"There is no block, family or example '{name}'. {suggestion(name, known)}"
            )
    chosen = {member for name in names or known for member in known[name]}
    chosen -= {*families.get("live", ())}  # they would open devices, and have no kernels
    # A family's blocks share kernels, so one process takes them in turn.
    jobs = [[name for name in members if name in chosen] for members in families.values()]
    jobs += [[name] for name in examples if name in chosen]

    warnings.filterwarnings("ignore", module="loky")  # it takes compiled code for a leak
    started = time.perf_counter()
    with loky.ProcessPoolExecutor(
        thread_count(), initializer=load_plugins, initargs=(plugins,)
    ) as pool:
        futures: list[Any] = [pool.submit(_compile, job) for job in jobs if job]
        try:
            compile_runtime()
            for future in track(futures, "Compiling", transient=True):
                future.result()
        except BaseException:
            pool.shutdown(kill_workers=True)
            raise
    print(f"Compiled {len(chosen)} in {time.perf_counter() - started:.0f} s, into {cache_folder()}")


def _compile(names: list[str]) -> None:
    from corrflow.runtime.registry import default_registry
    from corrflow.runtime.testing import precompile

    for name in names:
        if example := flowgraphs.examples().get(name):
            precompile.compile_example(example)
        else:
            precompile.compile_block(default_registry().get(name))


COMMANDS = (compile,)
