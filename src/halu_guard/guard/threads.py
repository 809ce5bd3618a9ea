"""Read a blocking stream from the event loop."""

import asyncio
import contextvars
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")

_END: Any = object()


async def in_thread(items: Iterator[Item]) -> AsyncGenerator[Item, None]:
    """Closes `items` in the end; after a cancellation, once its step in hand has returned."""
    worker = ThreadPoolExecutor(1, "halu-guard-reader")
    context, step = contextvars.copy_context(), None
    try:
        while True:
            step = worker.submit(context.run, lambda: next(items, _END))
            if (item := await asyncio.wrap_future(step)) is _END:
                return
            yield item
    finally:
        closed = worker.submit(context.run, getattr(items, "close", lambda: None))
        worker.shutdown(wait=False)
        if step is None or step.done():
            await asyncio.wrap_future(closed)
