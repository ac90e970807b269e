"""The other checkers, in an environment of their own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

PEERS = ("robovet==0.2.2", "lerobot-doctor==0.2.0")
_OFFLINE = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def install_peers(folder):
    return install(folder, *PEERS)


def install(folder, *packages):
    """Into a new environment. Gives the folder of its programs."""
    uv = os.environ.get("UV", "uv")
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *packages], check=True)
    return Path(folder, "bin")


def robovet(programs, root):
    """Its warnings and failures, as (check, episode or None) → text. None if it crashed."""
    report = programs.parent / "report.json"
    report.unlink(missing_ok=True)
    subprocess.run([programs / "robovet", "doctor", root, "--json", report], capture_output=True, env=_OFFLINE)
    if not report.exists():
        return None
    results = json.loads(report.read_text())["results"]
    return {
        (own["check_id"], episode): own["summary"]
        for own in results
        if own["severity"] in ("WARN", "FAIL")
        for episode in [None, *own["episodes"], *_episodes_in(" ".join([own["summary"], *own["details"]]))]
    }


def lerobot_doctor(programs, root):
    """As `robovet`, with a key for each message."""
    ended = subprocess.run([programs / "lerobot-doctor", "check", root, "--json"], capture_output=True, env=_OFFLINE)
    if not ended.stdout.lstrip().startswith(b"{"):
        return None
    return {
        ("".join(filter(str.isalpha, own["message"])), episode): own["message"]
        for check in json.loads(ended.stdout)["checks"]
        for own in check["messages"]
        if own["severity"] in ("WARN", "FAIL")
        for episode in [None, *_episodes_in(own["message"])]
    }


def _episodes_in(text):
    """Numbers that follow the word, or stand in a list."""
    places = re.findall(r"\bep(?:isode)?s?[ _:]+(\d+(?:, \d+)*)|\[([\d, ]+)", text, re.IGNORECASE)
    return [int(number) for place in places for number in re.findall(r"\d+", "".join(place))]
