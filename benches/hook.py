#!/usr/bin/env python3
"""Compares a whole `opgate hook` process with a whole `opa eval` process, on one decision.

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
from typing import NamedTuple

REGO = """package gate
default verdict := "review"
verdict := "fail" if contains(input.tool_input.command, ".env")
verdict := "pass" if input.tool_input.command == "cargo test 2>&1 | tail -n 20"
"""
# A shell command that gets each verdict. The commands are only judged, and never run.
COMMANDS = {"pass": "cargo test 2>&1 | tail -n 20", "fail": "cat .env"}


class ProcessResult(NamedTuple):
    """How long a process took, and what it printed."""

    milliseconds: float
    stdout: str
    stderr: str


def run_process(argv: list[str], folder: Path, event: str) -> ProcessResult:
    """Runs a program on `event`, with `folder` as both its working folder and its home."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}

    start = time.perf_counter()
    completed = subprocess.run(
        argv, input=event, cwd=folder, env=env, text=True, capture_output=True, check=True
    )
    milliseconds = (time.perf_counter() - start) * 1000

    return ProcessResult(milliseconds, completed.stdout, completed.stderr)


def measure_peak_mib(argv: list[str], folder: Path, event: str) -> float:
    """Runs a program under GNU time, and returns its peak resident memory in MiB."""
    result = run_process(["time", "-f", "%M", *argv], folder, event)
    return int(result.stderr) / 1024


def make_event(folder: Path, session_id: str, command: str) -> str:
    """Returns the JSON that Claude Code sends to a hook before it runs a shell command."""
    return json.dumps(
        {
            "session_id": session_id,
            "cwd": str(folder),
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_input": {"command": command},
            "tool_use_id": "1",
        }
    )


def check_answers(verdict: str, opgate_result: ProcessResult, opa_result: ProcessResult) -> None:
    """Exits unless both programs gave `verdict`. The hook prints nothing for a call that passes."""
    if verdict == "pass":
        is_opgate_right = opgate_result.stdout == ""
    else:
        is_opgate_right = "SECRET_PATH" in opgate_result.stdout

    if not is_opgate_right or opa_result.stdout.strip() != verdict:
        sys.exit(f"wrong answers: {opgate_result} {opa_result}")


def compare(opgate: Path, folder: Path, verdict: str, rounds: int) -> None:
    """Prints each program's median time and peak memory, on the command that gets `verdict`."""
    event = make_event(folder, session_id=verdict, command=COMMANDS[verdict])
    passing_event = make_event(folder, session_id=verdict, command=COMMANDS["pass"])
    opgate_argv = [str(opgate), "hook", "claude", "--store", str(folder / "store.db")]
    opa_argv = ["opa", "eval", "-f", "raw", "-I", "-d", "gate.rego", "data.gate.verdict"]

    opgate_times: list[float] = []
    opa_times: list[float] = []
    for _ in range(rounds):
        # This untimed call begins the session, and keeps repeated refusals from putting it on hold.
        run_process(opgate_argv, folder, passing_event)

        opgate_result = run_process(opgate_argv, folder, event)
        opa_result = run_process(opa_argv, folder, event)
        check_answers(verdict, opgate_result, opa_result)
        opgate_times.append(opgate_result.milliseconds)
        opa_times.append(opa_result.milliseconds)

    opgate_ms = statistics.median(opgate_times)
    opa_ms = statistics.median(opa_times)
    opgate_mib = measure_peak_mib(opgate_argv, folder, event)
    opa_mib = measure_peak_mib(opa_argv, folder, event)
    print(
        f"{verdict}: opgate {opgate_ms:.1f} ms, {opgate_mib:.1f} MiB;"
        f" opa {opa_ms:.1f} ms, {opa_mib:.1f} MiB;"
        f" {opa_ms / opgate_ms:.1f}x as fast, in {opgate_mib / opa_mib:.2f} of the memory"
    )


def main() -> None:
    opgate = Path(os.environ["OPGATE"]).resolve()
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 200

    # The store goes beside the binary, since the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=opgate.parent) as folder_name:
        folder = Path(folder_name)
        (folder / "gate.rego").write_text(REGO)
        for verdict in COMMANDS:
            compare(opgate, folder, verdict, rounds)


if __name__ == "__main__":
    main()
