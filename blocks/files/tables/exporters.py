"""How known instruments and programs head their tables. To support another, add an entry."""

import dataclasses
import re
from dataclasses import dataclass

_SIGNATURE_CHARACTERS = 4000


def _setting(keys: str) -> str:
    """A line such as `Sample rate (Hz): 250`, or a row with a value for each column."""
    key = rf"(?<![a-z])(?:{keys})[ _]*(?:[(\[](?P<unit>[\w/]+)[)\]]|(?<=[ _])(?P<suffix>k?Hz))?"
    return rf"""(?i){key}[ "']*[:=]*[ ]*(?P<value>[,;|\t "]*(?:CH\d:)?[+-]?\.?\d.*)"""


@dataclass(frozen=True)
class Exporter:
    """Regular expressions for the lines above a table. The defaults suit a file of any origin.

    Those for a fact have it in the group `value`: one cell, or a cell for each column.
    """

    name: str = ""
    signature: str = ""
    """Found near the top of its files, and of no others."""
    heading: str | None = None
    """Matches all lines above the data."""
    delimiter: str = ""
    has_quotes: bool = True
    remarks: str = r"[ \t]*(?:#(?![A-Z/0]+[!?]|N/A)|%|//|[;!] +[A-Za-z]{2}[^;\n]*$)"
    """The start of a line among the rows that is not a row. `#DIV/0!` starts one that is."""

    names: str | tuple[str, ...] = ()
    units: str | tuple[str, ...] = (
        r"""(?i)^\W*(?:(?:vertical|y)[ _])?units?["']? *[:=]* *(?P<value>.+)"""
    )
    name_with_unit: str = ""
    """Splits a name that has its unit attached."""
    rate: str = _setting(
        r"sampl\w*[ _-]?(?:rate|freq[a-z]*)|(?:scan|data|frame)[ _]?rate|measurement frequency"
        r"|abtast(?:rate|frequenz)|fs|sfreq|srate|^\W*rate"
    )
    interval: str = _setting(
        r"(?:sampl\w*|logging|scan|time)[ _]?(?:interval|period)|(?:time|x)[ _]?(?:increment|step)"
        r"|delta[ _]?[tx]|dt|^\W*interval"
    )
    start: str = ""

    aside: str = ""
    """The names of columns that are no channels."""
    margin: int = 0
    """The number of columns at the left that hold settings."""
    has_counter: bool = False
    """The first column counts samples, although it has no name."""
    repeats: str = ""
    """The name of a column that has the same value in all rows of one event."""


_LABVIEW = Exporter(
    "LabVIEW",
    r"\ALabVIEW Measurement(?!,)",
    heading=r"(?:.*\n)*?X_Value.*\n",
    delimiter="\t",
    remarks=r"[A-Za-z*]|[\t,]$",  # each segment may have a heading of its own
    names=r"^(?P<value>X_Value.*)",
    units=r"^Y_Unit_Label(?P<value>.*)",
    interval=r"^Delta_X(?P<value>.*)",
    start=r"^X0(?P<value>.*)",
    aside=r"Comment",
)
_RDANN_FIELDS = r" +\d+ +\S +-?\d+ +\d+ +-?\d+(?:\t|$)"
_RDANN = Exporter(
    "rdann",
    rf"^ *[\d:]+\.\d{{3}}{_RDANN_FIELDS}",
    heading=r"(?: *[A-Z].*\n)?",
    delimiter=" ",
    has_quotes=False,  # a quotation mark is the symbol of a comment
    names=("Time", "Sample", "Type", "Sub", "Chan", "Num", "Aux"),
)

EXPORTERS = (
    # Laboratory software and data loggers
    _LABVIEW,
    dataclasses.replace(_LABVIEW, signature=r"\ALabVIEW Measurement,", delimiter=","),
    Exporter(
        "Campbell Scientific",
        r'\A"?TOA5"?,',
        heading=r"(?:.*\n){4}",
        delimiter=",",
        names=r"\A.*\n(?P<value>.*)",
        units=r"\A.*\n.*\n(?P<value>.*)",
        aside="RECORD",
    ),
    Exporter(
        "HOBO",
        r'^"#","Date',
        delimiter=",",
        name_with_unit=r"([^,]+), (\S+)(?: \(LGR.*)?",
    ),
    Exporter(
        "LabChart",
        r"\AInterval=\t",
        delimiter="\t",
        remarks=r"\w+=",
        names=r"^ChannelTitle=(?P<value>.*)",
        units=r"^UnitName=(?P<value>.*)",
    ),
    Exporter(
        "BIOPAC",
        r"^[\d.]+ m?sec/sample\n\d+ channels?$",
        heading=r"(?:.*\n)*?(?:\w+[\t,])?CH\d+[\t,].*\n.*\n",  # the last counts the samples
        names=r"^(?P<value>(?:\w+[\t,])?CH\d+[\t,].*)",
        interval=r"^(?P<value>[\d.]+ m?sec)/sample",
        aside=r"hrs|min|sec|milliSec",  # these times are too coarsely printed
    ),
    # Wearables
    Exporter(
        "Apple Watch",
        r'(?i)^[^,;\n]+[,;]"?[\d.,]+\shertz"?\n+.+\n[^,;\n]+[,;]"?[µμu]V',
        heading=r'(?:.*\n)*?[^,;\n]+[,;]"?[µμu]V.*\n',
        delimiter="\t",  # there is one column, so a comma is a decimal mark
        names=r'^[^,;\n]+[,;](?P<value>.+)\n[^,;\n]+[,;]"?[µμu]V',
        units=r'^[^,;\n]+[,;]"?(?P<value>[µμu]V)',
        rate=r'(?i)^[^,;\n]+[,;]"?(?P<value>[\d.,]+\shertz)',
    ),
    Exporter("OpenBCI", r"\A%OpenBCI", delimiter=",", has_counter=True),
    Exporter(
        "OpenSignals",
        r"\A# OpenSignals Text File Format",
        heading=r"(?:#.*\n)+",
        names=r'"column": \[(?P<value>[^\]]*)',
        rate=r'"sampling rate": (?P<value>[\d.]+)',
        aside=r"[IO]\d|DI",  # digital lines
    ),
    Exporter(
        "BioSPPy",
        r"\A# Simple Text Format",
        heading=r"(?:#.*\n)+",
        names=r"^# Labels:= *(?P<value>.*)",
    ),
    Exporter(
        "Empatica E4",
        r"\A(1\d{9}\.0+)(?:, ?\1)*\n(\d\d?\.0+)(?:, ?\2)*\n",
        heading=r".*\n.*\n",
        delimiter=",",
        rate=r"\A.*\n(?P<value>[\d.]+)",
    ),
    Exporter(
        "ActiGraph",
        r"(?i)\A-+ Data File Created By ActiGraph",
        rate=r" at (?P<value>\d+ Hz)",
        interval=r"^Epoch Period \(hh:mm:ss\) (?P<value>[\d:]+)",
    ),
    Exporter(
        "GENEActiv",
        r"\ADevice Type,GENEActiv",
        heading=r"(?:.*\n)*?(?=\d{4}-\d\d-\d\d )",
        delimiter=",",
        names=("time", "x", "y", "z", "light", "button", "temperature"),
        units=("", "g", "g", "g", "lux", "", "°C"),
    ),
    # Oscilloscopes
    Exporter(
        "Rigol",
        r"\A.*,Start,Increment,?$",
        interval=r"\A.*\n.*,(?P<value>[^,\n]+),?$",
        start=r"\A.*\n.*,(?P<value>[^,\n]+),[^,\n]+,?$",
        aside=r"Start|Increment",
    ),
    Exporter(
        "Rigol",
        r"\A.*\btInc *=",
        heading=r".*\n",
        delimiter=",",
        names=r"\A(?P<value>.*?), *t0 *=",
        name_with_unit=r"(CH\d|MATH\d?)([VAW])",
        interval=r"tInc *= *(?P<value>[^,\n]+)",
        start=r"t0 *= *(?P<value>[^,\n]+)",
    ),
    Exporter(
        "Tektronix",
        r'\A"?Record Length"?,[^,\n]*,[^,\n]*, *[-+.\d][^,\n]*, *[-+.\d]',
        heading="",
        delimiter=",",
        names=("", "", "", "time"),
        units=r'^"?Vertical Units"?,(?P<value>[^,\n]+)',
        interval=r'^"?Sample Interval"?,(?P<value>[^,\n]+)',
        margin=3,
    ),
    Exporter(
        "Yokogawa",
        r'^"TraceName",',
        heading=r'(?:".*\n)+',
        delimiter=",",
        names=r'^"TraceName"(?P<value>.*)',
        units=r'^"VUnit"(?P<value>.*)',
        interval=r'^"HResolution"(?P<value>.*)',
        start=r'^"HOffset"(?P<value>.*)',
    ),
    # Lists of events
    Exporter(
        "Audacity",
        r"^\\\t-?\d|\A-?\d+[.,]\d{6}\t-?\d+[.,]\d{6}\t[^\d\t\n+-][^\t\n]*$",
        heading="",
        delimiter="\t",
        has_quotes=False,
        remarks=r"\\\t",  # the frequencies of the label above
        names=("start", "end", "label"),
    ),
    Exporter(
        "Raven",
        r"\ASelection\t.*Begin Time",
        heading=r".*\n",
        delimiter="\t",
        has_quotes=False,
        names=r"\A(?P<value>.*)",
        aside=r"View|(?:Begin|End) (?:File|Path|Date.*|Clock Time)",
        repeats="Selection",  # there is a row for each view
    ),
    _RDANN,
    # Where the record has a time of day or a date, only the samples count from its start.
    dataclasses.replace(_RDANN, signature=rf"^ *\[[\d:.]+\]{_RDANN_FIELDS}", aside="Time"),
    dataclasses.replace(
        _RDANN,
        signature=rf"^ *\[[\d:.]+ [\d/]+\]{_RDANN_FIELDS}",
        names=("Time", "Date", *_RDANN.names[1:]),
        aside="Time|Date",
    ),
)


def recognise(head: str) -> Exporter:
    """The exporter that wrote a file which begins with `head`, or else the defaults."""
    top = head[:_SIGNATURE_CHARACTERS]
    return next((e for e in EXPORTERS if re.search(e.signature, top, re.MULTILINE)), Exporter())
