"""Settings that name a parameter without its block, as messages do: `--set gaps=interpolate`."""

from collections.abc import Mapping
from typing import Any

from ..block.base import Block
from ..errors import Problem


def with_block_names(
    settings: Mapping[str, Any], bare: list[str], classes: Mapping[str, type[Block]]
) -> tuple[dict[str, Any], list[Problem]]:
    """The settings with each `bare` name given to the one block that has such a parameter.

    A name that no block has stays as it is. One that several have is a problem.
    """
    named, problems = dict(settings), []
    for key in bare:
        owners = [f"{name}.{key}" for name, cls in classes.items() if key in cls.spec.parameters]
        if len(owners) == 1:
            named.setdefault(owners[0], named.pop(key))
        elif owners:
            del named[key]
            choices = ", ".join(owners[:16])
            problems.append(
                Problem(f"cannot set '{key}': several blocks have it. Set one of: {choices}.")
            )
    return named, problems
