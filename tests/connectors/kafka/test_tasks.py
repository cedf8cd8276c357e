"""Which tasks end with a task scope."""

import asyncio
from contextvars import copy_context

from firsttouch.connectors.kafka.client import tasks


def test_a_task_given_an_outer_context_outlives_the_scope_that_created_it():
    """As a partition outlives the group membership that assigned it."""

    async def main():
        outer = copy_context()
        async with tasks.task_scope():
            inside = asyncio.create_task(asyncio.sleep(60))
            outside = asyncio.create_task(asyncio.sleep(60), context=outer)
        assert inside.cancelled() and not outside.done()
        return outside

    assert tasks.run(main()).cancelled()
