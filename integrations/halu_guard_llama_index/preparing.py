"""Learn of an engine's nodes before its LLM writes from them."""

import copy
from collections.abc import Callable
from typing import Any

from llama_index.core.bridge.pydantic import PrivateAttr
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import NodeWithScore, QueryBundle

OnNodes = Callable[[list[NodeWithScore]], None]


class _Announcer(BaseNodePostprocessor):
    _on_nodes: OnNodes = PrivateAttr()

    @classmethod
    def class_name(cls) -> str:
        return "HaluGuardAnnouncer"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        self._on_nodes(nodes)
        return nodes


def announcing(engine: Any, on_nodes: OnNodes) -> Any:
    """A copy of `engine` for one call. If it has postprocessors, `on_nodes` comes after them."""
    engine = copy.copy(engine)
    if isinstance(getattr(engine, "_node_postprocessors", None), list):
        announcer = _Announcer()
        announcer._on_nodes = on_nodes
        engine._node_postprocessors = [*engine._node_postprocessors, announcer]
    return engine
