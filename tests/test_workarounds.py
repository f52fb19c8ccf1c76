"""What `_internal/workarounds.py` relies on in other libraries. tests/deployed stops real servers."""

import asyncio
import subprocess
import sys
import threading

import anyio.to_thread
import pytest
import uvicorn
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.utils import ConnectionHandler
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.capabilities import Hooks
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ToolRetryError
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models import Model
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel
from storages.backends.s3 import S3Storage
from uvicorn.lifespan.off import LifespanOff

from agora_agent._internal import workarounds

AT_EXIT = """
import runpy, sys
from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor()
runpy.run_path(sys.argv[1])["before_exit"](lambda: print(pool.submit(str, "still working").result()))
"""


def test_thread_pools_still_work_while_the_exit_is_held():
    ended = subprocess.run(
        [sys.executable, "-c", AT_EXIT, workarounds.__file__], capture_output=True, text=True
    )
    assert (ended.stdout, ended.stderr) == ("still working\n", "")


def test_uvicorn_does_not_finish_stopping_until_the_hold_is_released():
    async def stop_server():
        config = uvicorn.Config(None, lifespan="off", log_config=None)
        server, hold = uvicorn.Server(config), workarounds.UvicornHold()
        server.servers, server.lifespan = [], LifespanOff(config)
        with server.capture_signals():
            hold.take()
            stopping = asyncio.create_task(server.shutdown())
            done, _ = await asyncio.wait([stopping], timeout=0.4)
            hold.release()
            await stopping
        return done

    assert asyncio.run(stop_server()) == set()


def test_a_connection_can_be_copied_without_its_pool():
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": "shop", "OPTIONS": {"pool": True}}
    pooled = ConnectionHandler({"default": {}, "pooled": database})["pooled"]
    own = workarounds.without_pool(pooled)
    assert (own.pool, own.alias, own.get_connection_params()["dbname"]) == (None, "pooled", "shop")
    assert pooled.settings_dict["OPTIONS"] == {"pool": True}


def test_a_registered_admin_is_the_instance_that_djangos_urls_call():
    class Marked:
        def changelist_view(self, request):
            return "marked"

    site = admin.AdminSite(name="workarounds")
    site.register(User)
    workarounds.add_mixins(site.get_model_admin(User), Marked)
    assert site in admin.sites.all_sites
    assert site.get_model_admin(User).changelist_view(None) == "marked"


@pytest.mark.parametrize("is_slow", [True, False])
def test_a_tools_timeout_is_told_from_its_own_retry(is_slow):
    hooks, told = Hooks(), []

    @hooks.on.tool_execute
    async def watch(ctx, *, call, tool_def, args, handler):
        with pytest.raises((ModelRetry, ToolRetryError)) as raised:
            await handler(args)
        told.append(workarounds.is_tool_timeout(raised.value))

    async def tool():
        if not is_slow:
            raise ModelRetry("Timed out after a fashion.")
        await asyncio.sleep(60)

    asyncio.run(Agent(TestModel(), tools=[tool], tool_timeout=0.01, capabilities=[hooks]).run("Go"))
    assert told == [is_slow]


def test_more_than_forty_blocking_calls_run_at_once():
    """tests/llm/test_wires.py shows that Bedrock's streams are such calls."""

    async def meet(barrier):
        workarounds.allow_blocking_streams(barrier.parties)
        return await asyncio.gather(*(anyio.to_thread.run_sync(barrier.wait) for _ in range(barrier.parties)))

    assert len(asyncio.run(meet(threading.Barrier(41, timeout=30)))) == 41


def test_an_s3_key_has_the_storages_location():
    assert workarounds.s3_object_key(S3Storage(location="chat"), "a/b.png") == "chat/a/b.png"


def test_a_model_that_cannot_stream_is_told_from_one_that_refuses_a_file():
    async def is_told(model):
        with pytest.raises((NotImplementedError, AssertionError)) as raised:
            async with model_request_stream(model, [ModelRequest([UserPromptPart("Hi")])]):
                pass
        return workarounds.cannot_stream(raised.value)

    class Whole(Model):
        model_name = system = "whole"
        request = None

    assert asyncio.run(is_told(FunctionModel(lambda messages, info: None)))
    assert asyncio.run(is_told(Whole()))
    assert not workarounds.cannot_stream(NotImplementedError("VideoUrl is not supported"))
