"""The parts of the server's benchmark, benches/serve, that the load tool wrk can't do.

`agree OPGATE OPA_RULES OPA_INDEXED` checks that the servers at these addresses give the same
verdicts. `park OPGATE LOOPS` times how long an op takes to reach one of many parked loops. A parked
loop is an agent's loop whose session is on hold, and which waits in a long poll for its next op.

The environment variables OPERATOR and RUNTIME hold the tokens of an operator and of an agent.
"""

import asyncio
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

OPERATOR_TOKEN = os.environ["OPERATOR"]
RUNTIME_TOKEN = os.environ["RUNTIME"]
# How many requests `agree` sends in each form.
COMPARED_REQUESTS = 1024
# About how many of the parked loops `park` resumes and times.
TIMED_LOOPS = 500
# How many loops are being parked at any one time.
PARKING_TASKS = 64
TIMEOUT_SECONDS = 120


class Connection:
    """A minimal HTTP/1.1 connection, on which sending and receiving are separate steps."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer

    @classmethod
    async def open(cls, address: str) -> "Connection":
        """Connects to HOST:PORT, and retries for ten seconds while the server starts."""
        host, port = address.split(":")
        for _ in range(100):
            try:
                reader, writer = await asyncio.open_connection(host, int(port))
                return cls(reader, writer)
            except ConnectionRefusedError:
                await asyncio.sleep(0.1)
        sys.exit(f"nothing listens on {address}")

    def send(self, token: str, path: str, body: str, method: str = "POST") -> None:
        """Sends a request, and does not wait for its response."""
        head = f"{method} {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {token}\r\n"
        self.writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())

    async def receive(self) -> bytes:
        """Returns the body of the next response, and exits unless its status is 2xx."""
        head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        content_length = int(head.split(b"content-length:")[1].split()[0])
        body = await self.reader.readexactly(content_length)

        if not head.startswith(b"http/1.1 2"):
            sys.exit(f"refused: {body.decode()}")
        return body

    async def post(self, token: str, path: str, body: str = "{}") -> dict[str, Any]:
        """Sends a request, and returns its response as parsed JSON."""
        self.send(token, path, body)
        answer: dict[str, Any] = json.loads(await self.receive())
        return answer


def read_requests(form: str) -> list[list[str]]:
    """Returns the path and the body of each request that workload.py wrote in this form."""
    lines = Path(f"{form}.requests").read_text().splitlines()
    return [line.split(" ", 1) for line in lines]


def is_pass(answer: dict[str, Any]) -> bool:
    """Returns whether an answer lets the call pass. OPA gives a `result`, opgate a `verdict`."""
    if "result" in answer:
        return bool(answer["result"])
    return answer.get("verdict") == "pass"


async def check_agreement(opgate_address: str, rules_address: str, indexed_address: str) -> None:
    """Starts the sessions, and checks that all four forms of request give the same verdicts."""
    opgate = await Connection.open(opgate_address)
    # A call's path is /v1/sessions/ID/calls.
    session_ids = {path.split("/")[3] for path, _ in read_requests("calls")}
    for session_id in session_ids:
        await opgate.post(RUNTIME_TOKEN, "/v1/sessions", json.dumps({"id": session_id}))

    forms = [
        ("decide", opgate, OPERATOR_TOKEN),
        ("calls", opgate, RUNTIME_TOKEN),
        ("rules", await Connection.open(rules_address), "none"),
        ("indexed", await Connection.open(indexed_address), "none"),
    ]
    verdicts_by_form: list[list[bool]] = []
    for form, server, token in forms:
        requests = read_requests(form)[:COMPARED_REQUESTS]
        answers = [await server.post(token, path, body) for path, body in requests]
        verdicts_by_form.append([is_pass(answer) for answer in answers])

    # Servers that refuse everything would agree too, so about half of the requests must pass.
    expected = verdicts_by_form[0]
    all_agree = all(verdicts == expected for verdicts in verdicts_by_form)
    pass_rate = sum(expected) / COMPARED_REQUESTS
    if not all_agree or not 0.3 < pass_rate < 0.7:
        sys.exit("the verdicts differ, or are lopsided")


async def park_loop(address: str, number: int) -> Connection:
    """Starts a session, puts it on hold, and returns the connection on which its loop waits."""
    loop = await Connection.open(address)
    session = f"/v1/sessions/p{number}"
    await loop.post(RUNTIME_TOKEN, "/v1/sessions", json.dumps({"id": f"p{number}"}))

    # The loop witnesses the op, which confirms that it has carried it out.
    hold = await loop.post(OPERATOR_TOKEN, f"{session}/ops", '{"name":"hold"}')
    await loop.post(RUNTIME_TOKEN, f"{session}/witness", json.dumps({"op": hold["id"]}))

    loop.send(RUNTIME_TOKEN, f"{session}/boundary?wait=600", "{}")
    return loop


async def wait_until_parked(operator: Connection, loop_count: int) -> None:
    """Polls the server's metrics until they show that all the loops are waiting."""
    metrics = b""
    while f"opgate_waiters {loop_count}\n".encode() not in metrics:
        await asyncio.sleep(0.05)
        operator.send(OPERATOR_TOKEN, "/metrics", "", "GET")
        metrics = await operator.receive()


async def time_resume(operator: Connection, loop: Connection, number: int) -> float:
    """Returns the milliseconds from sending `resume` to a parked loop having it."""
    start = time.perf_counter()
    operator.send(OPERATOR_TOKEN, f"/v1/sessions/p{number}/ops", '{"name":"resume"}')
    boundary = json.loads(await loop.receive())
    milliseconds = (time.perf_counter() - start) * 1e3

    await operator.receive()
    if [op["op"] for op in boundary["ops"]] != ["resume"]:
        sys.exit(f"the loop woke without its op: {boundary}")
    return milliseconds


async def measure_parked_loops(address: str, loop_count: int) -> None:
    """Parks the loops, resumes a sample of them, and prints the median and the p99 in ms."""
    loops: dict[int, Connection] = {}

    async def park_share(first_number: int) -> None:
        for number in range(first_number, loop_count, PARKING_TASKS):
            loops[number] = await park_loop(address, number)

    await asyncio.gather(*map(park_share, range(PARKING_TASKS)))
    operator = await Connection.open(address)
    await wait_until_parked(operator, loop_count)

    stride = max(1, loop_count // TIMED_LOOPS)
    times: list[float] = []
    for number in range(0, loop_count, stride):
        times.append(await time_resume(operator, loops[number], number))

    times.sort()
    median = times[len(times) // 2]
    p99 = times[len(times) * 99 // 100]
    print(median, p99)


def main() -> None:
    task, opgate_address, *arguments = sys.argv[1:]
    if task == "agree":
        work = check_agreement(opgate_address, *arguments)
    else:
        work = measure_parked_loops(opgate_address, int(arguments[0]))
    asyncio.run(asyncio.wait_for(work, TIMEOUT_SECONDS))


if __name__ == "__main__":
    main()
