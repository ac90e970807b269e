"""Read a text file that a user saved."""

import re
from pathlib import Path

from demosmith.errors import DemosmithError, UsageError

LARGEST_TEXT = 200_000_000
# What Excel, Notepad and PowerShell write, strictest first. A short file is too little to tell other code pages apart.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, largest: int = LARGEST_TEXT, failure: type[DemosmithError] = UsageError) -> str:
    """The text, with no byte-order mark and with `\\n` ending each line. A file over `largest` bytes is refused."""
    from charset_normalizer import from_bytes  # charset-normalizer stays out of a trainer's process

    try:
        with path.open("rb") as file:
            content = file.read(largest + 1)
    except OSError as error:
        raise failure(f"cannot read {path}: {error.strerror}.\nCheck the path.") from error
    if len(content) > largest:
        raise failure(f"{path} is larger than {largest / 1e6:g} MB, which is the limit.\nIs it the right file?")
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=0.5, preemptive_behaviour=False)
    if not readings:
        raise failure(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.\nSave it as UTF-8, or `CSV UTF-8`.")
    reading = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding))
    return re.sub(r"\r\n?", "\n", str(reading))
