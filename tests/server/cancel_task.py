"""Follows and cancels a task with the official A2A client, and prints what it sees."""

import asyncio
import os
import sys

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import CancelTaskRequest, GetTaskRequest, SubscribeToTaskRequest, TaskState
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError


async def main(task: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['OPGATE_TOKEN']}"}
    async with httpx.AsyncClient(headers=headers, timeout=60) as http:
        client = await create_client(os.environ["OPGATE_SERVER"], ClientConfig(httpx_client=http))
        stream = client.subscribe(SubscribeToTaskRequest(id=task))
        print(TaskState.Name((await anext(stream)).task.status.state))
        await client.cancel_task(CancelTaskRequest(id=task))
        updates = [event.status_update.status.state async for event in stream]
        print(TaskState.Name(updates[-1]))
        print(TaskState.Name((await client.get_task(GetTaskRequest(id=task))).status.state))
        for name in (task, "nobody"):
            try:
                await client.cancel_task(CancelTaskRequest(id=name))
            except (TaskNotCancelableError, TaskNotFoundError) as error:
                print(type(error).__name__)


asyncio.run(main(sys.argv[1]))
