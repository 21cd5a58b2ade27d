"""An SDK server on HTTP that can resume streams: PORT LEDGER.

It forks a server for each line on its input, and kills the one before, so a restart is quick.
"""

import os
import signal
import sys
import threading

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.streamable_http import EventMessage, EventStore


class Events(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        last = int(last_event_id)
        wanted = self.events[last - 1][0]
        for number, (stream_id, message) in enumerate(self.events[last:], last + 1):
            if stream_id == wanted and message is not None:
                await send_callback(EventMessage(message, str(number)))
        return wanted


server = MCPServer("ledger", log_level="CRITICAL")


@server.tool()
async def book(entry: int, wait: float = 0.01) -> str:
    with open(sys.argv[2], "a") as ledger:
        print(entry, file=ledger)
    await anyio.sleep(wait)
    return f"booked {entry}"


@server.tool()
async def hang_up(times: int, ctx: Context) -> str:
    for _ in range(times):
        await ctx.close_sse_stream()
        await ctx.close_standalone_sse_stream()
        await anyio.sleep(0.1)
    return "still here"


@server.tool()
async def announce(ctx: Context) -> str:
    await ctx.session.send_resource_updated("notes://one")
    return "announced"


def serve():
    application = server.streamable_http_app(event_store=Events(), retry_interval=10)
    uvicorn.run(application, host="127.0.0.1", port=int(sys.argv[1]), log_level="critical")


def exit_with_parent(parent_pipe):
    os.read(parent_pipe, 1)
    os._exit(0)


if __name__ == "__main__":
    parent_pipe, held = os.pipe()
    while True:
        child = os.fork()
        if child == 0:
            os.close(held)
            threading.Thread(target=exit_with_parent, args=[parent_pipe], daemon=True).start()
            serve()
        input()
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        print(flush=True)
