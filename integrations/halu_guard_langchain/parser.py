"""An output parser that returns a reply's text together with its report."""

from dataclasses import dataclass
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.output_parsers import BaseOutputParser
from langchain_core.outputs import ChatGeneration, Generation
from langchain_core.runnables import ensure_config
from pydantic import PrivateAttr

from halu_guard import Report
from halu_guard.plugin import (
    METADATA_KEY,
    AnyDetector,
    Watch,
    detector_or_default,
    in_worker,
    read_draft,
)
from halu_guard_langchain.messages import configured_sources, known_from


@dataclass(frozen=True)
class CheckedText:
    """A reply and the report on it. `str` gives the text."""

    text: str
    report: Report

    def __str__(self) -> str:
        return self.text


class HallucinationOutputParser(BaseOutputParser[CheckedText]):
    """Takes the place of `StrOutputParser`, which drops the report.

    A parser sees neither prompt nor documents. It passes on the report of a guarded model or the
    callback, unless the config has "halu_guard_sources" or "halu_guard_messages" to check by.
    """

    _detector: AnyDetector = PrivateAttr()

    def __init__(self, detector: AnyDetector | None = None, **fields: Any) -> None:
        super().__init__(**fields)
        self._detector = detector_or_default(detector)

    @property
    def _type(self) -> str:
        return "halu_guard"

    def parse(self, text: str) -> CheckedText:
        """Check a plain text."""
        return self.parse_result([Generation(text=text)])

    async def aparse_result(
        self, result: list[Generation], *, partial: bool = False
    ) -> CheckedText:
        """`parse_result` in a worker thread. If the task is cancelled, the check stops."""
        return await in_worker(lambda: self.parse_result(result))

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> CheckedText:
        """Check the first generation."""
        message = result[0].message if isinstance(result[0], ChatGeneration) else None
        sent = ensure_config().get("configurable", {}).get("halu_guard_messages")
        sources = configured_sources()
        messages = convert_to_messages([sent] if isinstance(sent, str) else sent or ())
        draft = read_draft(None, message or result[0].text, known_from(messages, sources))
        attached = message.response_metadata.get(METADATA_KEY) if message else None
        # A guard has settled on its reply, and a fallback text is not to be judged.
        if attached and (attached.get("withheld") or (sent is None and sources is None)):
            return CheckedText(draft.text, Report.model_validate(attached))
        # Without the messages, any value that the user gave would look invented.
        calls = () if sent is None else draft.calls
        checked = Watch(self._detector).result(draft.text, draft.known, calls)
        return CheckedText(draft.text, checked.report)
