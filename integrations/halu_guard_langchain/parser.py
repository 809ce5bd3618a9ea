"""An output parser that returns a reply's text together with its report."""

from dataclasses import dataclass
from typing import Any

from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_core.output_parsers import BaseOutputParser
from langchain_core.outputs import ChatGeneration, Generation
from langchain_core.runnables import ensure_config
from pydantic import PrivateAttr

from halu_guard import Detector, Report
from halu_guard.guard.attempts import Policy
from halu_guard.guard.guard import detector_or_default
from halu_guard.guard.result import METADATA_KEY
from halu_guard_langchain.messages import configured_sources, context, logprobs_of, text_of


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

    _policy: Policy = PrivateAttr()

    def __init__(self, detector: Detector | None = None, **fields: Any) -> None:
        super().__init__(**fields)
        self._policy = Policy(detector_or_default(detector))

    @property
    def _type(self) -> str:
        return "halu_guard"

    def parse(self, text: str) -> CheckedText:
        """Check a plain text."""
        return self.parse_result([Generation(text=text)])

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> CheckedText:
        """Check the first generation."""
        message = result[0].message if isinstance(result[0], ChatGeneration) else None
        text = text_of(message) if message else result[0].text
        sent = ensure_config().get("configurable", {}).get("halu_guard_messages")
        sources = configured_sources()
        attached = message.response_metadata.get(METADATA_KEY) if message else None
        # A guard has settled on its reply, and a fallback text is not to be judged.
        if attached and (attached["outcome"] == "fallback" or (sent is None and sources is None)):
            return CheckedText(text, Report.model_validate(attached))
        messages = (
            [HumanMessage(sent)] if isinstance(sent, str) else convert_to_messages(sent or ())
        )
        known = context(messages, sources) | (logprobs_of(message) if message else {})
        return CheckedText(text, self._policy.judge(text, known).report)
