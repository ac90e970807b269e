"""Version 0.1.0, run beside today's code as a baseline. It comes from the history of the clone."""

import io
import os
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

COMMIT = "ffbcbbb"
_SCRIPT = """
import sys, demosmith
dataset, plan, out, chunk, seed = sys.argv[1:]
demosmith.debias(dataset, plan, chunk=int(chunk), encoder="none", seed=int(seed), workers=1)
demosmith.export(dataset, out, plan=plan, cameras=[], workers=1)
"""


@cache
def released_source() -> bytes:
    """Its package as a ZIP file. Empty unless this code runs from a clone that has the commit."""
    command = ["git", "-C", str(Path(__file__).parents[3]), "archive", "--format=zip", f"{COMMIT}:src"]
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return b""


def export_as_released(dataset: Path, out: Path, chunk: int, seed: int) -> None:
    with TemporaryDirectory() as source, zipfile.ZipFile(io.BytesIO(released_source())) as archive:
        archive.extractall(source)
        arguments = map(str, (dataset, Path(source, "plan"), out, chunk, seed))
        subprocess.run([sys.executable, "-c", _SCRIPT, *arguments], env=os.environ | {"PYTHONPATH": source}, check=True)
