"""The official MCP client, driven by lines of JSON on its standard input.

Usage: client.py MODE COMMAND...

`{"call": TOOL, "args": {...}}` starts a call, and `{"cancel": true}` cancels the latest one. The
first line of output describes the connection. Each later line reports a call's first progress
notice, or its end.
"""

import asyncio
import json
import os
import sys
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult


def report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


async def elicit(context: object, params: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "ana"})


async def call(client: Client, order: dict[str, Any]) -> None:
    has_reported_progress = False

    async def on_progress(
        progress: float, total: float | None, message: str | None
    ) -> None:
        nonlocal has_reported_progress
        if not has_reported_progress:
            report(notice=message)
        has_reported_progress = True

    try:
        result = await client.call_tool(
            order["call"], order["args"], progress_callback=on_progress
        )
    except asyncio.CancelledError:
        report(cancelled=True)
        raise
    text = "\n".join(block.text for block in result.content if block.type == "text")
    report(error=result.is_error, text=text)


async def main(mode: str, command: str, *args: str) -> None:
    server = StdioServerParameters(
        command=command, args=list(args), env=dict(os.environ)
    )
    async with Client(server, mode=mode, elicitation_callback=elicit) as client:
        tools = await client.list_tools()
        report(revision=client.protocol_version, tools=len(tools.tools))
        calls: list[asyncio.Task[None]] = []
        while line := await asyncio.to_thread(sys.stdin.readline):
            order = json.loads(line)
            if "cancel" in order:
                calls[-1].cancel()
            else:
                calls.append(asyncio.create_task(call(client, order)))


asyncio.run(main(*sys.argv[1:]))
