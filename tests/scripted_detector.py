"""A detector without models, for tests of what the guard does with a verdict."""

import threading

from halu_guard import Detector, Report
from halu_guard.annotate.claims import find_claims
from halu_guard.schema.report import Argument, Call, Evidence, Sentence


class ScriptedDetector(Detector):
    """Flags "450". A claim with "reportedly" is in doubt, until samples back it or do not.

    A call is flagged if its argument `order` is in no message.
    """

    def __init__(self):
        super().__init__()
        self.checked, self.prepared, self.threads = [], [], set()

    def load(self):
        pass

    def prepare(self, exchange):
        self.prepared.append(exchange)
        self.threads.add(threading.current_thread())

    def check_many(self, exchanges):
        (exchange,) = exchanges
        self.checked.append(exchange)
        self.threads.add(threading.current_thread())
        sentences = [self.judge(claim, exchange) for claim in find_claims(exchange.response)]
        calls = [self.judge_call(call, exchange) for call in exchange.tool_calls or ()]
        flagged = [one for one in (*calls, *sentences) if one.flagged]
        scores = [*(one.score for one in sentences), *(0.97 * one.flagged for one in calls)]
        return [
            Report(
                status="checked" if scores else "no_claims",
                score=max(scores, default=None),
                threshold=0.5,
                flagged=bool(flagged),
                passed=not flagged,
                kind=flagged[0].kind if flagged else None,
                detector="scripted",
                sentences=sentences,
                tool_calls=calls,
            )
        ]

    def judge_call(self, call, exchange):
        order = (call.arguments or {}).get("order", "")
        if not order or any(order in message.content for message in exchange.history):
            return Call(id=call.id, name=call.name)
        fault = {"flagged": True, "reason": f"Nobody gave {order}."}
        argument = Argument(path="order", value=order, **fault)
        return Call(
            id=call.id, name=call.name, kind="invented_argument", arguments=[argument], **fault
        )

    def judge(self, claim, exchange):
        score, kind, evidence = self.score(claim.text, exchange), "contradicts_source", []
        if "reportedly" in claim.text and exchange.samples:
            text = exchange.samples[0]
            score, kind = 0.1 if claim.text in text else 0.8, "non_factual"
            evidence = [Evidence(origin="sample", index=0, start=0, end=len(text), text=text)]
        return Sentence(
            start=claim.start,
            end=claim.end,
            text=claim.text,
            score=score,
            flagged=score >= 0.5,
            supported=False,
            kind=kind if score >= 0.5 else None,
            evidence=evidence,
        )

    def score(self, text, exchange):
        return 0.9 if "450" in text else 0.3 if "reportedly" in text else 0.1
