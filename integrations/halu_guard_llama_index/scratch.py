"""A memory to draft on."""

from typing import Any

from llama_index.core.bridge.pydantic import Field, PrivateAttr
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import BaseMemory


class ScratchMemory(BaseMemory):
    """Reads as the user's memory does, or as `given`, and keeps every write in `added`.

    The system messages that the user's memory hands out are noted in `recalled`.
    """

    _real: BaseMemory = PrivateAttr()
    _given: list[ChatMessage] | None = PrivateAttr()
    added: list[ChatMessage] = Field(default_factory=list)
    recalled: list[ChatMessage] = Field(default_factory=list)

    def __init__(self, real: BaseMemory, given: list[ChatMessage] | None) -> None:
        super().__init__()
        self._real, self._given = real, given

    @classmethod
    def class_name(cls) -> str:
        return "ScratchMemory"

    @classmethod
    def from_defaults(cls, **kwargs: Any) -> "ScratchMemory":
        return cls(**kwargs)

    def get(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        if self._given is not None:
            return self.get_all()
        return self._after(self._real.get(input=input, **kwargs))

    async def aget(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        if self._given is not None:
            return self.get_all()
        return self._after(await self._real.aget(input=input, **kwargs))

    def _after(self, stored: list[ChatMessage]) -> list[ChatMessage]:
        self.recalled = [message for message in stored if message.role == "system"]
        return [*stored, *self.added]

    def get_all(self) -> list[ChatMessage]:
        return [*(self._real.get_all() if self._given is None else self._given), *self.added]

    def put(self, message: ChatMessage) -> None:
        self.added.append(message)

    def set(self, messages: list[ChatMessage]) -> None:
        self._given, self.added = list(messages), []

    def reset(self) -> None:
        self.set([])
