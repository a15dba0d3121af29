"""The settings that say how to read a file, where the file itself does not."""

from typing import Annotated, Literal

from corrflow.runtime import Auto, Block, Param

from ..common.packing import SampleType


class CommonOptions(Block):
    time_column: Annotated[
        str | int, Param("A table's time column: a name, an index from 0, `none` or `auto`", ge=0)
    ] = "auto"
    time_unit: Annotated[
        Literal["auto", "d", "h", "min", "s", "ms", "us", "ns", "ps"],
        Param("Unit of a table's time column"),
    ] = "auto"
    delimiter: Annotated[
        Literal["auto", "comma", "semicolon", "tab", "space", "bar"],
        Param("What separates a table's cells"),
    ] = "auto"
    decimal: Annotated[
        Literal["auto", "point", "comma"], Param("Decimal mark in a table's numbers")
    ] = "auto"
    header_lines: Annotated[
        int | Auto, Param("Number of lines above a table's data", ge=0, le=10_000)
    ] = "auto"
    encoding: Annotated[
        str, Param("Text encoding of a table; `auto` tells UTF-8, UTF-16 and cp1252 apart")
    ] = "auto"
    date_order: Annotated[
        Literal["auto", "day_first", "month_first"],
        Param("How to read a date such as 01/02/2024"),
    ] = "auto"
    sheet: Annotated[
        str | int | None, Param("Sheet of a workbook, by name or by index from 0", ge=0)
    ] = None
    variable: Annotated[
        str | None,
        Param(
            "Array of a MAT, HDF5 or NPZ file, group of a TDMS file, or recording of a SigMF "
            "archive; * matches any text"
        ),
    ] = None


class EventOptions(CommonOptions):
    label_column: Annotated[
        str | int, Param("A table's column of labels: a name, an index, `none` or `auto`", ge=0)
    ] = "auto"
    duration_column: Annotated[
        str | int, Param("A table's column of durations: a name, an index, `none` or `auto`", ge=0)
    ] = "auto"


class Options(CommonOptions):
    channel: Annotated[
        str | int | tuple[str | int, ...] | None,
        Param("Channel to read, by name or by index from 0, or a list; empty for all", ge=0),
    ] = None
    rate: Annotated[float | None, Param("Sample rate, in place of the file's", unit="Hz", gt=0)] = (
        None
    )
    time_axis: Annotated[
        Literal["auto", "rows", "columns"],
        Param("Whether an array's rows or its columns are the samples"),
    ] = "auto"
    sample_type: Annotated[
        SampleType | Auto,
        Param("Read the file as raw samples of this type; `auto` goes by its ending"),
    ] = "auto"
    interleaved: Annotated[
        int, Param("Number of interleaved channels in a raw file", ge=1, le=4096)
    ] = 1
    iq: Annotated[bool, Param("Join two channels, I and Q, into one complex signal")] = False
    gaps: Annotated[
        Literal["refuse", "nan", "interpolate"],
        Param("What to do about empty cells, missing samples and uneven time steps"),
    ] = "refuse"
    dates: Annotated[
        bool | Auto,
        Param("Show dates in plots and files, in place of seconds; `auto` does for dated rows"),
    ] = "auto"
