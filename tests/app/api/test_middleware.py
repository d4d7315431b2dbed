"""What a flood of refused requests may take of each pass of the event loop."""

import asyncio
from collections import Counter

import pytest

from capsnet.app.api.middleware import Refusals
from capsnet.app.problems import overloaded, problem
from capsnet.app.settings import Settings


@pytest.mark.parametrize("chunks", [1, 5])
def test_refused_requests_take_turns(chunks):
    passes, reads, replies = 0, Counter(), Counter()

    async def refuse(scope, receive, send):
        await problem(scope, overloaded("uploads"))(scope, receive, send)

    async def post(app):
        unread = chunks

        async def receive():
            nonlocal unread
            reads[passes] += unread < chunks  # the first chunk waits for nothing
            unread -= 1
            return {"type": "http.request", "body": b"0", "more_body": unread > 0}

        async def send(message):
            assert not unread
            replies[passes] += message.get("status") == 503

        await app({"type": "http", "path": "/v1/classify", "headers": []}, receive, send)

    async def flood():
        nonlocal passes
        app = Refusals(refuse, Settings())
        posts = asyncio.gather(*(post(app) for _ in range(200)))
        while not posts.done():
            passes += 1
            await asyncio.sleep(0)
        await posts

    asyncio.run(flood())
    assert replies.total() == 200 and max(replies.values()) <= 8 and max(reads.values()) <= 8
