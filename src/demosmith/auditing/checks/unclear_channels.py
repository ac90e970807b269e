"""Tell the user when other checks were skipped because the channels' meaning could not be inferred."""

from collections.abc import Iterator

from demosmith.auditing.check import Check, CorpusData, Fault, Occurrence
from demosmith.auditing.remedies import Remedy

UNCLEAR = Fault(
    "unclear-channels", "note", "The checks that need the channels' meaning were skipped", Remedy("Pass --channels.")
)


class UnclearChannelCheck(Check):
    faults = (UNCLEAR,)

    def check_corpus(self, data: CorpusData, summary: object) -> Iterator[Occurrence]:
        if data.baseline and data.baseline.channel_error:
            yield Occurrence(UNCLEAR, data.baseline.channel_error.partition("\n")[0].rstrip("."))
