"""The audit, run in the background while the list is already in use, and put in terms of single episodes."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from demosmith.arrays import group_by
from demosmith.corpus.episode_lists import as_ranges
from demosmith.errors import DemosmithError
from demosmith.running.progress import Item, Progress

if TYPE_CHECKING:
    from demosmith.auditing.findings import Finding
    from demosmith.auditing.result import AuditResult

Auditor = Callable[[Progress], "AuditResult"]
# A proposed trim leaves this many seconds before the first motion and after the last, and saves at least this many.
LEAD = 0.3
TAIL = 0.5
WORTH_TRIMMING = 0.7
_URGENCY = {"error": 2000.0, "warning": 1000.0}


class _StoppedError(Exception):
    pass


class BackgroundAudit:
    """`done` is the share of the work that is over. It ends with a `result`, or with the `failure` in words."""

    def __init__(self, auditor: Auditor) -> None:
        self.done = 0.0
        self.result: AuditResult | None = None
        self.failure = ""
        self.overview: dict[str, Any] = {}
        self._marks: dict[int | None, list[dict[str, Any]]] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[auditor], daemon=True)
        self._once = threading.Lock()

    def start(self) -> None:
        """Only the first call counts."""
        if self._once.acquire(blocking=False):
            self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def status(self) -> dict[str, Any]:
        return {"done": self.done, "finished": self.result is not None, "failure": self.failure}

    def of_episode(self, number: int) -> dict[str, Any]:
        """Its findings and reasons with their frames, and the trim that would drop its idle ends."""
        return {
            "marks": self._marks.get(number, []),
            "proposed": self.result and _proposed_trim(self.result, number, self._marks.get(number, [])),
        }

    def _run(self, auditor: Auditor) -> None:
        try:
            result = auditor(self._progress)
            self._marks = _marks(result)
            self.overview = _overview(result, self._marks)
            self.result = result
        except _StoppedError:
            pass
        except Exception as error:
            self.failure = str(error) or type(error).__name__
            if not isinstance(error, DemosmithError) and not self._stopping.is_set():
                raise

    def _progress(self, items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
        for count, item in enumerate(items, 1):
            if self._stopping.is_set():
                raise _StoppedError
            self.done = count / total
            yield item


def _marks(result: "AuditResult") -> dict[int | None, list[dict[str, Any]]]:
    """What sets an episode apart comes first."""
    common = {finding.id for finding in result.findings} - {finding.id for finding in _telling(result)}
    marks: list[dict[str, Any]] = [
        {
            "episode": own.episode,
            "id": own.fault.id,
            "severity": own.fault.severity,
            "common": own.fault.id in common,
            "text": f"{own.fault.title}{f' ({own.subject})' if own.subject else ''}: {own.measured}",
            "frames": [[int(frames.start), int(frames.stop)] for frames in own.ranges],
        }
        for own in result.occurrences
    ]
    found = {(mark["episode"], mark["id"]) for mark in marks}
    marks += [
        {
            "episode": watched.episode,
            "id": reason.kind,
            "severity": "watch",
            "common": False,
            "text": reason.text[0].upper() + reason.text[1:],
            "frames": [[int(reason.frames.start), int(reason.frames.stop)]],
        }
        for watched in result.watch
        for reason in watched.reasons
        if (watched.episode, reason.kind) not in found
    ]
    marks.sort(key=lambda mark: (mark["common"], ("error", "warning", "watch", "note").index(mark["severity"])))
    return group_by(marks, lambda mark: mark["episode"])


def _telling(result: "AuditResult") -> list["Finding"]:
    """A finding in most episodes says nothing of which to see first."""
    return [own for own in result.findings if own.spoils or len(own.episodes) <= len(result.facts.indices) / 2]


def _overview(result: "AuditResult", marks: dict[int | None, list[dict[str, Any]]]) -> dict[str, Any]:
    indices = result.facts.indices.tolist()
    urgency = {watched.episode: watched.urgency for watched in result.watch}
    for finding in _telling(result):
        weight = _URGENCY.get(finding.severity, 0) if finding.spoils else float(finding.severity != "note")
        urgency |= {number: urgency.get(number, 0) + weight for number in finding.episodes}
    badges = {number: {own["id"]: own["severity"] for own in marks[number] if not own["common"]} for number in marks}
    speeds = _speeds(result)
    labels = result.facts.labels.tasks
    return {
        "tasks": list(labels.names),
        "task": labels.codes.tolist(),
        "speed": [speeds.get(number) for number in indices],
        "urgency": [round(urgency.get(number, 0), 2) for number in indices],
        "badges": {number: list(own.items()) for number, own in badges.items() if own and number is not None},
        "findings": [
            {
                "severity": finding.severity,
                "title": finding.title,
                "evidence": finding.evidence,
                "remedy": finding.remedy,
                "groups": finding.others and [as_ranges(finding.others), as_ranges(finding.episodes)],
            }
            for finding in result.findings
        ],
    }


def _speeds(result: "AuditResult") -> dict[int, float]:
    """The way ÷ the time from the first motion to the last, as a multiple of the task's median."""
    facts = result.facts
    speeds = {number: own.travel / len(own.active) for number, own in result.sketches.items() if own.active}
    codes = dict(zip(facts.indices.tolist(), facts.labels.tasks.codes.tolist(), strict=True))
    relative: dict[int, float] = {}
    for numbers in group_by(speeds, codes.__getitem__).values():
        usual = float(np.median([speeds[number] for number in numbers]))
        relative |= {number: round(speeds[number] / usual, 2) for number in numbers}
    return relative


def _proposed_trim(result: "AuditResult", number: int, marks: list[dict[str, Any]]) -> list[int] | None:
    """Without the idle ends, a stale first row, or the later of several takes."""
    if (sketch := result.sketches.get(number)) is None or not sketch.active:
        return None
    fps = result.corpus.fps
    frames = {mark["id"]: mark["frames"][0] for mark in marks if mark["frames"]}
    start = max(sketch.active.start - round(LEAD * fps), frames.get("stale-first-row", [0, 0])[1])
    stop = min(sketch.active.stop + round(TAIL * fps), frames.get("several-takes", [sketch.length])[0])
    is_worth = sketch.length - (stop - start) >= WORTH_TRIMMING * fps or "stale-first-row" in frames
    return [int(start), int(stop)] if is_worth and stop - start > 2 else None
