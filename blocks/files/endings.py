"""The endings of the files that are read, by kind."""

from pathlib import Path

LOSSLESS_SOUND = (".wav", ".flac", ".aif", ".aiff", ".rf64", ".w64", ".caf", ".au")
SOUND = (*LOSSLESS_SOUND, ".ogg", ".oga", ".opus", ".mp3", ".aifc", ".bwf", ".snd", ".sph")
MEDIA = (
    *(".m4a", ".aac", ".wma", ".amr", ".wv", ".ape", ".ac3", ".mp2", ".mka"),
    *(".mp4", ".mov", ".mkv", ".webm", ".3gp"),
)
TEXT = (".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm")
COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm")
WFDB_ANNOTATIONS = (".atr", ".qrs", ".ann")
SIGMF_PAIR = (".sigmf-meta", ".sigmf-data")


def ending_of(path: Path) -> str:
    """A compressed file that is not a table keeps both its endings, and so is unknown."""
    ending, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    is_other = ending in COMPRESSED and ending != ".zip" and inner not in (*TEXT, "")
    return inner + ending if is_other else ending
