"""The parts of the server's benchmark that wrk can't do.

`agree OPGATE OPA_RULES OPA_INDEXED` checks that the servers at these addresses give the same
verdicts. `park OPGATE LOOPS` times how long an op takes to reach one of many waiting loops.
"""

import asyncio
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

OPERATOR, RUNTIME = os.environ["OPERATOR"], os.environ["RUNTIME"]
COMPARED = 1024
TIMED = 500


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def open(cls, address: str) -> "Connection":
        host, port = address.split(":")
        for _ in range(100):
            try:
                return cls(*await asyncio.open_connection(host, int(port)))
            except ConnectionRefusedError:
                await asyncio.sleep(0.1)
        sys.exit(f"nothing listens on {address}")

    def send(self, token: str, path: str, body: str, method: str = "POST") -> None:
        head = f"{method} {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {token}\r\n"
        self.writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())

    async def receive(self) -> bytes:
        head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        body = await self.reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        if not head.startswith(b"http/1.1 2"):
            sys.exit(f"refused: {body.decode()}")
        return body

    async def post(self, token: str, path: str, body: str = "{}") -> dict[str, Any]:
        self.send(token, path, body)
        answer: dict[str, Any] = json.loads(await self.receive())
        return answer


def requests(name: str) -> list[list[str]]:
    return [line.split(" ", 1) for line in Path(f"{name}.requests").read_text().splitlines()]


async def agree(opgate_address: str, rules_address: str, indexed_address: str) -> None:
    """Starts the sessions, and checks that all four forms give the same verdicts."""
    opgate = await Connection.open(opgate_address)
    for session in {path.split("/")[3] for path, _ in requests("calls")}:
        await opgate.post(RUNTIME, "/v1/sessions", json.dumps({"id": session}))

    forms = [
        ("decide", opgate, OPERATOR),
        ("calls", opgate, RUNTIME),
        ("rules", await Connection.open(rules_address), "none"),
        ("indexed", await Connection.open(indexed_address), "none"),
    ]
    verdicts = set()
    for name, server, token in forms:
        answers = [await server.post(token, *request) for request in requests(name)[:COMPARED]]
        verdicts.add(tuple(it.get("result", it.get("verdict") == "pass") for it in answers))
    if len(verdicts) != 1 or not 0.3 < sum(verdicts.pop()) / COMPARED < 0.7:
        sys.exit("the verdicts differ, or are lopsided")


async def park(address: str, count: int) -> None:
    """Prints the median and the p99, in ms, from sending `resume` to its loop having it."""
    loops: dict[int, Connection] = {}

    async def begin(first: int) -> None:
        for number in range(first, count, 64):
            loop = loops[number] = await Connection.open(address)
            session = f"/v1/sessions/p{number}"
            await loop.post(RUNTIME, "/v1/sessions", json.dumps({"id": f"p{number}"}))
            hold = await loop.post(OPERATOR, f"{session}/ops", '{"name":"hold"}')
            await loop.post(RUNTIME, f"{session}/witness", json.dumps({"op": hold["id"]}))
            loop.send(RUNTIME, f"{session}/boundary?wait=600", "{}")

    await asyncio.gather(*map(begin, range(64)))
    operator, metrics = await Connection.open(address), b""
    while f"opgate_waiters {count}\n".encode() not in metrics:
        await asyncio.sleep(0.05)
        operator.send(OPERATOR, "/metrics", "", "GET")
        metrics = await operator.receive()
    times = []
    for number in range(0, count, max(1, count // TIMED)):
        start = time.perf_counter()
        operator.send(OPERATOR, f"/v1/sessions/p{number}/ops", '{"name":"resume"}')
        boundary = json.loads(await loops[number].receive())
        times.append((time.perf_counter() - start) * 1e3)
        await operator.receive()
        if [op["op"] for op in boundary["ops"]] != ["resume"]:
            sys.exit(f"the loop woke without its op: {boundary}")
    times.sort()
    print(times[len(times) // 2], times[len(times) * 99 // 100])


task, address, *others = sys.argv[1:]
work = agree(address, *others) if task == "agree" else park(address, int(others[0]))
asyncio.run(asyncio.wait_for(work, 120))
