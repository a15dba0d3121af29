"""The encoding of a text that does not state one."""

DETECTED_BYTES = 2**14  # of a table of numbers, only the heading has letters
# Among more candidates, the few letters of a heading would not be enough to choose.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")


def encoding_of(data: bytes, detected_bytes: int = DETECTED_BYTES) -> str:
    """Text that starts as ASCII is taken for UTF-8."""
    import chardet

    found = chardet.detect(data, max_bytes=detected_bytes, include_encodings=_ENCODINGS)
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")
