"""`corrflow new-block` and `corrflow check-block`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corrflow.runtime.errors import InputError

from ..arguments import NoJit, Out, disable_jit

if TYPE_CHECKING:
    from corrflow.runtime import Block


def new_block(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as soft_knee.")],
    package: Annotated[
        bool, typer.Option("--package", help="Write a plugin that pip can install.")
    ] = False,
    out: Out = Path(),
) -> None:
    """Write a working block and its test, to start from."""
    from corrflow.runtime.editing import scaffold

    files = scaffold.new_block(name, out, package=package)
    print(*(f"Wrote {file}" for file in files), sep="\n")
    print(f"\nCheck it:  corrflow check-block {shlex.quote(str(files[0]))}")
    if package:
        print(f"Use it:    pip install -e {shlex.quote(str(files[-1].parent.absolute()))}")
    else:
        print(f"Use it:    corrflow gui --plugins {shlex.quote(str(out))}")


def check_block(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A .py file, or a package's folder.")
    ],
    no_jit: NoJit = False,
) -> None:
    """Test a file's blocks against the runtime's promises, and time them."""
    disable_jit(no_jit)
    from corrflow.runtime.testing import conformance

    failed = False
    for cls in _blocks_in(file):
        try:
            conformance.check_block(cls)
        except conformance.ConformanceError as error:
            print(f"error: {error}", file=sys.stderr)
            failed = True
        else:
            rates = conformance.throughput(cls).items()
            speeds = ", ".join(f"{rate / 1e6:,.4g} MS/s {case}" for case, rate in rates)
            print(f"{cls.__name__} passes. Throughput: {speeds}.")
    if failed:
        raise typer.Exit(1)


def _blocks_in(file: Path) -> list["type[Block]"]:
    from corrflow.runtime.faults import import_fault
    from corrflow.runtime.plugins.discovery import blocks_in, is_block
    from corrflow.runtime.plugins.reloading import import_file

    if not (file / "__init__.py" if file.is_dir() else file.with_suffix(".py")).is_file():
        raise InputError(f"{file} is no Python file or package.")
    try:
        module = import_file(file)
        listed = [getattr(module, name) for name in getattr(module, "__all__", ())]
    except (Exception, SystemExit) as error:
        raise InputError(import_fault(error, str(file))) from error
    if not (classes := [*filter(is_block, listed)] or blocks_in(module)):
        raise InputError(f"{file} defines no block: a public subclass of Block, with a `work`.")
    return classes


COMMANDS = new_block, check_block
