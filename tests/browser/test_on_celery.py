"""The page on a production stack: PostgreSQL, a Celery worker, Redis and a bucket."""

import contextlib

import pytest
import redis
from playwright.sync_api import expect

from tests.browser.chat import file
from tests.browser.sites import STRICT_POLICY, running_site
from tests.support import services
from tests.support.fixtures import service_address

pytestmark = pytest.mark.site


@pytest.fixture(scope="module")
def stack():
    with contextlib.ExitStack() as exits:
        yield {
            option: exits.enter_context(fresh(service_address(f"AGORA_TEST_{variable}")))
            for option, fresh, variable in (
                ("database_url", services.fresh_database, "POSTGRES_URL"),
                ("redis_url", services.fresh_redis, "REDIS_URL"),
                ("s3_options", services.fresh_bucket, "S3_ENDPOINT"),
            )
        }


@pytest.fixture(scope="module")
def server(browser, shared_provider, tmp_path_factory, stack):
    agent = {"MODEL": shared_provider.model(), "RUNNER": "celery", "ATTACHMENTS": {}, "TRACING": {}}
    policy = STRICT_POLICY.format(bucket=stack["s3_options"]["endpoint_url"])
    with running_site(tmp_path_factory.mktemp("site"), agent, policy=policy, **stack) as running:
        running.site.worker()
        yield running


def test_stop_ends_the_workers_call_and_keeps_what_was_written(chat, provider):
    chat.start_held_answer(provider)

    chat.button("Stop").click()

    expect(chat.answers).to_contain_text("You stopped this answer.")
    chat.wait_until(lambda: provider.last.hung_up)
    chat.page.reload()
    expect(chat.answer).to_have_text("1 2")


@pytest.mark.parametrize("interruption", ["reload", "dropped connection"])
def test_an_answer_is_rejoined_with_no_word_missing_or_repeated(visit, server, relay, provider, interruption):
    chat = visit(server, through=relay)
    chat.allow_failed_requests("net::")
    chat.start_held_answer(provider)

    if interruption == "reload":
        chat.page.reload()
        expect(chat.button("Stop")).to_be_visible()
    else:
        relay.go_down()
        expect(chat.answers).to_contain_text("Reconnecting")
    provider.release()
    relay.come_back()

    expect(chat.button("Regenerate")).to_be_visible()
    expect(chat.answer).to_have_text("1 2 3 4")
    assert len(provider.requests) == 1


def test_erasure_in_mid_answer_leaves_nothing_in_the_database_redis_or_the_bucket(
    chat, server, stack, provider, user
):
    site, bucket = server.site, stack["s3_options"]
    chat.allow_failed_requests(401, 403, 404)
    chat.attach(file("pay.csv", b"name,pay\nAda,4242\n", "text/csv"))
    chat.ask("What does Ada earn?")
    chat.button("Regenerate").click()
    chat.wait_until(lambda: site.sql("select 1 from agora_agent_message where hidden_with is not null"))
    chat.start_held_answer(provider)
    actor_id = site.actor_id(user)
    runs = site.sql("select id from agora_agent_run where thread_id = %s", chat.thread_id)

    with (
        contextlib.closing(services.s3_client(bucket["endpoint_url"])) as s3,
        redis.Redis.from_url(stack["redis_url"]) as frames,
    ):

        def left():
            objects = s3.list_objects_v2(Bucket=bucket["bucket_name"]).get("Contents", [])
            return len(objects), frames.exists(*(f"agora_agent:events:{run_id}" for (run_id,) in runs))

        assert all(left())
        site.run(f"from django.contrib.auth.models import User; User.objects.get(pk={actor_id}).delete()")
        chat.wait_until(lambda: provider.last.hung_up and left() == (0, 0))

    for table, column in (("thread", "owner_id"), ("media", "owner_id"), ("usage", "actor_id")):
        assert site.sql(f"select 1 from agora_agent_{table} where {column} = %s", actor_id) == []
    assert site.sql("select 1 from agora_agent_message where hidden_with is not null") == []
    assert site.sql("select 1 from agora_agent_rendition") == []
