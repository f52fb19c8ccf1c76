"""What `runs/shutdown.py` relies on in Python and uvicorn. tests/deployed stops real servers."""

import asyncio
import subprocess
import sys

import uvicorn
from uvicorn.lifespan.off import LifespanOff

from agora_agent.runs import shutdown

AT_EXIT = """
import runpy, sys
from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor()
runpy.run_path(sys.argv[1])["before_exit"](lambda: print(pool.submit(str, "still working").result()))
"""


def test_thread_pools_still_work_while_the_exit_is_held():
    ended = subprocess.run([sys.executable, "-c", AT_EXIT, shutdown.__file__], capture_output=True, text=True)
    assert (ended.stdout, ended.stderr) == ("still working\n", "")


def test_uvicorn_does_not_finish_stopping_until_the_hold_is_released():
    async def stop_server():
        config = uvicorn.Config(None, lifespan="off", log_config=None)
        server, hold = uvicorn.Server(config), shutdown.UvicornHold()
        server.servers, server.lifespan = [], LifespanOff(config)
        with server.capture_signals():
            hold.take()
            stopping = asyncio.create_task(server.shutdown())
            done, _ = await asyncio.wait([stopping], timeout=0.4)
            hold.release()
            await stopping
        return done

    assert asyncio.run(stop_server()) == set()
