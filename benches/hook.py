#!/usr/bin/env python3
"""A whole `opgate hook` process beside a whole `opa eval` of one decision.

    OPGATE=target/dist/opgate benches/hook.py [ROUNDS]

It needs `opa` on the PATH, and GNU time. opgate judges by all of std/coding-agent and commits a
record. OPA gets three rules and stores nothing. The two take turns, and every answer is checked.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REGO = """package gate
default verdict := "review"
verdict := "fail" if contains(input.tool_input.command, ".env")
verdict := "pass" if input.tool_input.command == "cargo test 2>&1 | tail -n 20"
"""
COMMANDS = {"pass": "cargo test 2>&1 | tail -n 20", "fail": "cat .env"}


def run(words: list[str], folder: Path, event: str) -> tuple[float, str, str]:
    """The milliseconds that a process takes, and what it prints on each stream."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    start = time.perf_counter()
    done = subprocess.run(
        words, input=event, cwd=folder, env=env, text=True, capture_output=True, check=True
    )
    return (time.perf_counter() - start) * 1000, done.stdout, done.stderr


def compare(opgate: Path, folder: Path, verdict: str, rounds: int) -> None:
    event = json.dumps(
        {
            "session_id": verdict,
            "cwd": str(folder),
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_input": {"command": COMMANDS[verdict]},
            "tool_use_id": "1",
        }
    )
    passing = event.replace(COMMANDS[verdict], COMMANDS["pass"])
    hook = [str(opgate), "hook", "claude", "--store", str(folder / "store.db")]
    opa = ["opa", "eval", "-f", "raw", "-I", "-d", "gate.rego", "data.gate.verdict"]
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        # This begins the session, and keeps a run of refusals from putting it on hold.
        run(hook, folder, passing)
        ours, theirs = run(hook, folder, event), run(opa, folder, event)
        is_right = ours[1] == "" if verdict == "pass" else "SECRET_PATH" in ours[1]
        if not is_right or theirs[1].strip() != verdict:
            sys.exit(f"wrong answers: {ours} {theirs}")
        times[0].append(ours[0])
        times[1].append(theirs[0])
    ms = [statistics.median(each) for each in times]
    mib = [int(run(["time", "-f", "%M", *it], folder, event)[2]) / 1024 for it in (hook, opa)]
    print(
        f"{verdict}: opgate {ms[0]:.1f} ms, {mib[0]:.1f} MiB; opa {ms[1]:.1f} ms, {mib[1]:.1f} MiB;"
        f" {ms[1] / ms[0]:.1f}x as fast, in {mib[0] / mib[1]:.2f} of the memory"
    )


def main() -> None:
    opgate = Path(os.environ["OPGATE"]).resolve()
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    # Beside the binary, since the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=opgate.parent) as name:
        (Path(name) / "gate.rego").write_text(REGO)
        for verdict in COMMANDS:
            compare(opgate, Path(name), verdict, rounds)


if __name__ == "__main__":
    main()
