"""A chat model that checks another's replies, and has flagged ones written again."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import (
    Runnable,
    RunnableBinding,
    RunnableConfig,
    RunnableParallel,
    RunnableSequence,
)
from langchain_core.tools import StructuredTool
from pydantic import PrivateAttr

from halu_guard import Guard, InputError
from halu_guard.plugin import Policy, policy_of
from halu_guard_langchain.call import ANSWER_TOOLS_KEY, STRUCTURED_KEY, Call
from halu_guard_langchain.messages import GUARDED_TAG, SOURCES_KEY, configured_sources


class GuardedChatModel(BaseChatModel):
    """Stands in for `model`. Each reply has its report in `response_metadata["halu_guard"]`.

    Sources come from the config key "halu_guard_sources", or else from documents pasted into the
    messages. Callbacks see one call, whose token usage is that of all attempts.
    """

    _model: BaseChatModel = PrivateAttr()
    _bound: dict[str, Any] = PrivateAttr()
    _policy: Policy = PrivateAttr()

    def __init__(
        self, model: Runnable[LanguageModelInput, Any], guard: Guard | None = None, **fields: Any
    ) -> None:
        bound: dict[str, Any] = {}
        while isinstance(model, RunnableBinding) and not (model.config or model.config_factories):
            bound = {**model.kwargs, **bound}
            model = model.bound
        if not isinstance(model, BaseChatModel):
            raise InputError(
                f"GuardedChatModel wraps a chat model, got a {type(model).__name__}. Wrap the "
                "model itself, and call with_retry, with_config or with_structured_output on the "
                "wrapper."
            )
        inherited = {name: getattr(model, name) for name in _INHERITED} | fields
        inherited["tags"] = [*(inherited["tags"] or ()), GUARDED_TAG]
        # The model's own cache still answers. Ours would hand out replies without a new check.
        inherited["cache"] = False
        super().__init__(**inherited)
        self._model, self._bound, self._policy = model, bound, policy_of(guard)

    @property
    def _llm_type(self) -> str:
        return f"guarded-{self._model._llm_type}"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return dict(self._model._identifying_params)

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return self._model._get_ls_params(stop=stop, **self._bound | kwargs)

    def get_num_tokens_from_messages(self, messages: list[BaseMessage], *a: Any, **kw: Any) -> int:
        """As the wrapped model counts."""
        return self._model.get_num_tokens_from_messages(messages, *a, **kw)

    def get_token_ids(self, text: str) -> list[int]:
        """As the wrapped model tokenizes."""
        return self._model.get_token_ids(text)

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        """The wrapped model formats the tools. The calls of one draft at most are delivered."""
        answers = [tool.name for tool in tools if _only_carries_an_answer(tool)]
        options = {ANSWER_TOOLS_KEY: answers} if answers else {}
        return self._in_place_of_model(self._model.bind_tools(tools, **kwargs), **options)

    def with_structured_output(self, schema: Any, **kwargs: Any) -> Runnable[Any, Any]:
        """The fields are checked. With `include_raw=True` the raw message has the report."""
        stock = self._model.with_structured_output(schema, **kwargs)
        return self._in_place_of_model(stock, **{STRUCTURED_KEY: True})

    def _in_place_of_model(self, stock: Runnable[Any, Any], **options: Any) -> Runnable[Any, Any]:
        """What the wrapped model built around itself, built around this one."""
        if isinstance(stock, RunnableSequence):
            return RunnableSequence(
                self._in_place_of_model(stock.first, **options), *stock.steps[1:]
            )
        if isinstance(stock, RunnableParallel):
            steps = stock.steps__.items()
            return RunnableParallel({k: self._in_place_of_model(v, **options) for k, v in steps})
        if isinstance(stock, RunnableBinding):
            return self._in_place_of_model(stock.bound, **{**stock.kwargs, **options})
        if not isinstance(stock, BaseChatModel):
            raise InputError(
                f"{type(self._model).__name__} builds a {type(stock).__name__} here, which cannot "
                "be guarded. Use Guard.run around its call."
            )
        guarded = self.model_copy()
        guarded._model = stock
        return guarded.bind(**options)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AIMessage:
        """LangChain hands a model's inner methods no config, so the sources go as an option."""
        return super().invoke(input, config, **_with_sources(config, kwargs))

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        """See `invoke`."""
        return await super().ainvoke(input, config, **_with_sources(config, kwargs))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        """See `invoke`."""
        return super().stream(input, config, **_with_sources(config, kwargs))

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        """See `invoke`."""
        return super().astream(input, config, **_with_sources(config, kwargs))

    def _should_stream(self, *, async_api: bool, run_manager: Any = None, **kwargs: Any) -> bool:
        options = self._bound | kwargs
        return self._model._should_stream(async_api=async_api, run_manager=run_manager, **options)

    def _should_use_protocol_streaming(self, **kwargs: Any) -> bool:
        return self._model._should_use_protocol_streaming(**self._bound | kwargs)

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return self._call(messages, kwargs).generate()

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **kw: Any) -> ChatResult:
        return await self._call(messages, kw).agenerate()

    def _stream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        return self._call(messages, kwargs).stream()

    def _astream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        return self._call(messages, kwargs).astream()

    def _call(self, messages: list[BaseMessage], options: dict[str, Any]) -> Call:
        given = {name: value for name, value in options.items() if name != "stop" or value}
        merged = {k: v for k, v in (self._bound | given).items() if k not in _FOR_THE_RUN}
        return Call(self._model, self._policy, messages, **merged)


_INHERITED = ("callbacks", "tags", "metadata", "profile", "output_version")
_FOR_THE_RUN = ("run_manager", "ls_structured_output_format", "structured_output_format")


def _only_carries_an_answer(tool: object) -> bool:
    """An agent's `ToolStrategy` makes such a tool of its schema, with nothing to run."""
    return type(tool) is StructuredTool and tool.func is None and tool.coroutine is None


def _with_sources(config: RunnableConfig | None, options: dict[str, Any]) -> dict[str, Any]:
    sources = configured_sources(config)
    return options if sources is None else {SOURCES_KEY: sources} | options
