"""A server on the official library, whose one tool asks the user for input."""

from typing import Annotated

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("greeter")


class Person(BaseModel):
    name: str


def ask() -> Elicit[Person]:
    return Elicit("Who are you?", Person)


@server.tool()
def greet(person: Annotated[Person, Resolve(ask)]) -> str:
    return f"hello {person.name}"


server.run()
