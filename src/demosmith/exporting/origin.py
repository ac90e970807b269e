"""A source of an export, with what lies around it."""

from dataclasses import dataclass

from demosmith.exporting.folder import SourceFolder
from demosmith.exporting.numbering import Numbering
from demosmith.exporting.sources import Source


@dataclass(frozen=True)
class Origin:
    """Only the `source` goes to workers."""

    source: Source
    folder: SourceFolder
    numbering: Numbering
