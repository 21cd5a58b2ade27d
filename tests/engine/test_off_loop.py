import asyncio
import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from sieveline import instrument, shaped
from sieveline.engine.off_loop import off_loop
from tests.support.shaped_tools import runs_in


def test_the_loop_runs_while_a_result_is_shaped():
    begun, released = threading.Event(), threading.Event()

    def slow(records):
        begun.set()
        return records if released.wait(10) else []

    @shaped([slow])
    async def tool():
        return [{"id": 1}]

    async def main():
        call = asyncio.create_task(tool())
        while not begun.is_set():
            await asyncio.sleep(0.001)
        released.set()
        return await call

    assert asyncio.run(main()) == [{"id": 1}]


def test_a_locked_log_leaves_the_default_executor_free(tmp_path):
    @shaped([list])
    async def tool():
        return [{"id": 1}]

    async def main(other_writer):
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
        await tool()
        other_writer.execute("BEGIN IMMEDIATE")
        calls = [asyncio.create_task(tool()) for _ in range(40)]
        await asyncio.sleep(0.01)
        await asyncio.to_thread(int)
        assert not any(call.done() for call in calls)
        other_writer.rollback()
        await asyncio.gather(*calls)

    path = tmp_path / "audit.db"
    with instrument(audit=path, log_level="error"), closing(sqlite3.connect(path)) as other_writer:
        asyncio.run(main(other_writer))
    assert len(runs_in(path)) == 41


def test_a_cursor_is_read_in_its_own_thread():
    @shaped([list])
    async def tool(database):
        return ({"id": number} for (number,) in database.execute("VALUES (1), (2)"))

    with closing(sqlite3.connect(":memory:")) as database:
        assert asyncio.run(tool(database)) == [{"id": 1}, {"id": 2}]


def test_a_forked_child_gets_threads_of_its_own():
    def seven():
        return asyncio.run(asyncio.wait_for(off_loop(int, "7"), 10))

    assert seven() == 7
    child = os.fork()
    if child == 0:
        try:
            os._exit(seven())
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
