"""Finding a channel that a parameter names."""

from corrflow.runtime import BlockError, Inlet


def channel_index(x: Inlet, channel: int | str, parameter: str) -> int:
    """Return the index of a channel of `x`, which is given by its name or by its index from 0."""
    names = x.signal.channel_names
    if channel in names:
        return names.index(str(channel))
    if isinstance(channel, int) and 0 <= channel < len(names):
        return channel
    raise BlockError(
        f"there is no channel {channel!r}. The input has {len(names)}, counted from 0: "
        f"{', '.join(names):.200}.",
        parameter=parameter,
    )
