"""Start a trial's policy for a scorer who must not see which it is."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from demosmith.errors import UsageError
from demosmith.evaluation.trials.schedule import Trial, UnblindingKey

_PLACEHOLDER = re.compile(r"\{(policy|task|condition|start|code)\}")
# Seconds that a policy has to park the robot after Ctrl-C.
PATIENCE = 10


class Status(Enum):
    WAITING = auto()
    RUNNING = auto()
    ENDED = auto()
    FAILED = auto()


class Launcher:
    """Runs `command` with its placeholders filled in. No shell reads it, and all that it prints goes to `log`."""

    def __init__(self, command: str, key: UnblindingKey, log: Path) -> None:
        try:
            self._words = shlex.split(command, posix=os.name == "posix")
        except ValueError as error:
            raise UsageError(f"--launch cannot be read: {error}.\nClose each quotation mark.") from error
        if "{policy}" not in command:
            raise UsageError(
                "--launch has no {policy}, so every trial would run the same.\nPut it where the name goes."
            )
        program = self._words[0]
        if not all(shutil.which(program.replace("{policy}", policy)) for policy in key.policies):
            raise UsageError(f"--launch begins with {program}, which is no program.\nGive its name or its path.")
        self._key = key
        self.log = log
        self._process: subprocess.Popen[bytes] | None = None
        self._trial: Trial | None = None
        self._was_stopped = False

    @property
    def status(self) -> Status:
        if self._process is None:
            return Status.WAITING
        if self._process.poll() is None:
            return Status.RUNNING
        return Status.FAILED if self._process.returncode and not self._was_stopped else Status.ENDED

    def start(self, trial: Trial) -> None:
        if self.status is Status.RUNNING:
            return
        self.stop()
        values = trial.model_dump() | {"policy": self._key.policy_by_code[trial.code]}
        words = [_PLACEHOLDER.sub(lambda found: str(values[found[1]]), word) for word in self._words]
        try:
            with open(self.log, "ab", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
                log.write(f"\nTrial {trial.number}, code {trial.code}\n".encode())
                # In a session of its own it has no terminal, to which it could write all the same.
                self._process = subprocess.Popen(
                    words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                )
        except OSError as error:  # its text may name the policy
            raise UsageError(
                f"the policy cannot be started: {error.strerror}.\nCheck --launch, and that {self.log} can be written."
            ) from None
        self._trial = trial
        self._was_stopped = False

    def follow(self, trial: Trial | None) -> None:
        """A policy runs only while its trial is on the screen."""
        if trial != self._trial:
            self.stop()
            self._process = self._trial = None

    def stop(self) -> None:
        """Interrupt it as Ctrl-C would, and then end whatever is left of it."""
        if (process := self._process) is None or self._was_stopped:
            return
        self._was_stopped = True
        if sys.platform == "win32":
            process.terminate()
        else:
            try:
                with suppress(ProcessLookupError, PermissionError):  # raised once the whole group has ended
                    os.killpg(process.pid, signal.SIGINT)
                    deadline = time.monotonic() + PATIENCE
                    while time.monotonic() < deadline:
                        process.poll()
                        os.killpg(process.pid, 0)
                        time.sleep(0.02)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
        process.wait()
