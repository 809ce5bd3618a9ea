"""Find the answer that was written from a postprocessor's nodes, through the instrumentation."""

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from llama_index.core.base.response.schema import RESPONSE_TYPE
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.events.synthesis import SynthesizeEndEvent
from llama_index.core.schema import NodeWithScore
from llama_index_instrumentation import get_dispatcher

Watcher = Callable[[RESPONSE_TYPE], None]

# By the identity of a node that a postprocessor made. An entry goes when its node does.
_watchers: dict[int, Watcher] = {}
_without_nodes: ContextVar[Watcher | None] = ContextVar("without_nodes", default=None)
_is_guarded = ContextVar("is_guarded", default=False)
_lock = threading.Lock()


class _Answers(BaseEventHandler):
    @classmethod
    def class_name(cls) -> str:
        return "HaluGuardAnswers"

    def handle(self, event: Any, **kwargs: Any) -> None:
        if not isinstance(event, SynthesizeEndEvent):
            return
        found = [_watchers.get(id(one.node)) for one in event.response.source_nodes]
        watcher = next(filter(None, found or [_without_nodes.get()]), None)
        _without_nodes.set(None)
        if watcher and not is_guarded():
            watcher(event.response)


def install(*kinds: type[Any]) -> None:
    """Add a handler of each kind to LlamaIndex's instrumentation, unless it has one."""
    root = get_dispatcher()
    with _lock:
        present = {type(one) for one in (*root.event_handlers, *root.span_handlers)}
        for kind in (kind for kind in kinds if kind not in present):
            is_for_events = issubclass(kind, BaseEventHandler)
            (root.add_event_handler if is_for_events else root.add_span_handler)(kind())


def watch(nodes: Sequence[NodeWithScore], watcher: Watcher) -> None:
    """Have `watcher` called with the response that is synthesized from any of these nodes."""
    install(_Answers)
    _without_nodes.set(None if nodes else watcher)
    for one in nodes:
        _watchers[id(one.node)] = watcher
        weakref.finalize(one.node, _watchers.pop, id(one.node), None)


def is_guarded() -> bool:
    """Whether this runs inside `unwatched`."""
    return _is_guarded.get()


@contextmanager
def unwatched() -> Iterator[None]:
    """Inside a guarded engine, answers are drafts, and the guard checks them."""
    token = _is_guarded.set(True)
    try:
        yield
    finally:
        _is_guarded.reset(token)
