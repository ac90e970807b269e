"""`trials record --launch`, at a terminal."""

import json
import os
import shlex
import signal
import sys
import time

import pexpect
import psutil
import pytest

import demosmith
from demosmith.errors import UsageError

PROTOCOL = "policies: [baseline, smoothed]\ntrials: 2\ntasks:\n  lift $(it); 'high': [lift]\n"
# It tells its name in every way that it can, and then runs until it is interrupted.
POLICY = """
import json, os, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
print(sys.argv[1]), print(sys.argv[1], file=sys.stderr, flush=True)
os.system(f"echo {sys.argv[1]} > /dev/tty")
try:
    print(json.dumps([os.getpid(), *sys.argv[1:]]), file=open("started", "a"), flush=True)
    sys.exit(3) if os.path.exists("broken") else time.sleep(60)
except KeyboardInterrupt:
    open("parked", "a").write("x")
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "protocol.yaml").write_text(PROTOCOL)
    (tmp_path / "policy.py").write_text(POLICY)
    (tmp_path / "started").touch()
    demosmith.trials_plan(tmp_path / "protocol.yaml", tmp_path / "trials")
    return tmp_path


def started(folder, count):
    for _ in range(600):
        if len(lines := (folder / "started").read_text().splitlines()) == count:
            return json.loads(lines[-1])
        time.sleep(0.05)
    return pytest.fail(f"{len(lines)} policies were started, not {count}")


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGQUIT])
def test_each_trial_runs_its_policy_unseen_and_none_outlives_the_screen(folder, ending):
    launch = f"{shlex.quote(sys.executable)} policy.py {{policy}} {{code}} {{task}} '{{cam: {{w: 1}}}}'"
    arguments = ["-m", "demosmith", "trials", "record", "trials", "--launch", launch]
    screen = pexpect.spawn(
        sys.executable, arguments, cwd=folder, encoding="utf-8", timeout=60, env=os.environ | {"TERM": "xterm"}
    )
    screen.logfile_read = (folder / "screen").open("w")
    policies = json.loads((folder / "trials.key.json").read_text())["codes"]
    screen.expect("Set the scene up")
    assert (folder / "started").read_text() == ""
    for number, (code, policy) in enumerate(list(policies.items())[:2], 1):
        screen.send("ss")
        process, *given = started(folder, number)
        assert given == [policy, code, "lift $(it); 'high'", "{cam: {w: 1}}"]
        screen.send("1")
        screen.expect(f"(?s){number} of 4 trials are saved.*Set the scene up")
        assert (psutil.pid_exists(process), (folder / "parked").read_text()) == (False, "x" * number)

    (folder / "broken").touch()
    screen.send("s")
    screen.expect("command failed")
    (folder / "broken").unlink()
    screen.send("s")
    process, *_ = started(folder, 4)
    screen.kill(ending)
    screen.expect(pexpect.EOF)
    screen.logfile_read.close()
    assert not psutil.pid_exists(process)
    assert not any(name in (folder / "screen").read_text() for name in policies.values())
    log = folder / "trials.key.log"
    assert ("baseline" in log.read_text(), log.stat().st_mode & 0o077) == (True, 0)


def test_a_policy_has_time_to_park_though_its_wrapper_ends_at_once(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "policy.py").write_text(POLICY.replace('    open("parked"', '    time.sleep(0.7)\n    open("parked"'))
    wrapper = "import subprocess, sys; subprocess.Popen([sys.executable, 'policy.py', '{policy}']).wait()"

    def screen(session):
        session.launcher.start(session.trial)
        started(folder, 1)

    demosmith.trials_record("trials", screen=screen, launch=shlex.join([sys.executable, "-c", wrapper]))
    assert (folder / "parked").read_text() == "x"


@pytest.mark.parametrize(
    ("launch", "message"),
    [("echo act", "has no {policy}"), ("./{policy}.sh", "no program"), ("echo '{policy}", "quotation")],
)
def test_a_command_that_cannot_work_is_refused_before_any_trial(folder, launch, message):
    with pytest.raises(UsageError, match=message):
        demosmith.trials_record(folder / "trials", screen=pytest.fail, launch=launch)
