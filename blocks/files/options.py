"""The settings that say how to read a file, where the file itself does not."""

from typing import Annotated, Literal

from corrflow.runtime import Auto, Block, Param

from ..common.packing import SampleType


class TextOptions(Block):
    time_column: Annotated[
        int | str, Param("Tables: a name, an index from 0, `none` or `auto`", ge=0)
    ] = "auto"
    time_unit: Annotated[
        Literal["auto", "d", "h", "min", "s", "ms", "us", "ns", "ps"],
        Param("Tables: the unit of the time column"),
    ] = "auto"
    delimiter: Annotated[
        Literal["auto", "comma", "semicolon", "tab", "space", "bar"],
        Param("Tables: what separates the cells"),
    ] = "auto"
    decimal: Annotated[Literal["auto", "point", "comma"], Param("Tables: the decimal mark")] = (
        "auto"
    )
    header_lines: Annotated[
        int | Auto, Param("Tables: how many lines lie above the data", ge=0, le=10_000)
    ] = "auto"
    encoding: Annotated[str, Param("Tables: such as cp1252 or utf-16")] = "utf-8-sig"


class Options(TextOptions):
    channel: Annotated[
        int | str | None, Param("A name, or an index from 0; empty for all", ge=0)
    ] = None
    rate: Annotated[float | None, Param("Sample rate, in place of the file's", unit="Hz", gt=0)] = (
        None
    )
    variable: Annotated[str | None, Param("Which array of a MAT, HDF5 or NPZ file")] = None
    time_axis: Annotated[
        Literal["auto", "rows", "columns"], Param("Arrays: whether rows or columns are samples")
    ] = "auto"
    sample_type: Annotated[
        SampleType | Auto, Param("Reads any file as raw samples; `auto` goes by its ending")
    ] = "auto"
    interleaved: Annotated[int, Param("Raw files: the number of channels", ge=1, le=4096)] = 1
    iq: Annotated[bool, Param("Join two channels, I and Q, into one complex signal")] = False
    gaps: Annotated[
        Literal["refuse", "nan", "interpolate"],
        Param("Tables: what to do about empty cells, missing rows and uneven time steps"),
    ] = "refuse"
