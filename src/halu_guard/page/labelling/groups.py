"""Which replies stay together when rows are split into folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from halu_guard.page.labelling.store import as_json, digest
from halu_guard.schema.exchange import Exchange
from halu_guard.schema.messages import Document, Message, Text
from halu_guard.verdict.reply_kinds import MIN_PER_LABEL


@dataclass(frozen=True)
class Ties:
    """Names for what a reply may share with others. A `given` group is the user's own."""

    given: str | None
    conversation: str
    sources: str | None


def ties_of(exchange: Exchange, row: object, own_name: str) -> Ties:
    """A reply that is part of no conversation is one of its own, called `own_name`."""
    fields = row if isinstance(row, Mapping) else {}
    group, conversation = fields.get("group"), fields.get("conversation_id")
    texts = sorted(set(document_texts(exchange)))
    sources = _name(texts) if texts else None
    if isinstance(group, str | int):
        # The reader of logs gives each turn its conversation's name as a group.
        is_turn = str(exchange.id).startswith(f"{group}#")
        return Ties(None if is_turn else str(group), str(group), sources)
    opening = _opening(exchange) if conversation is None else conversation
    return Ties(None, own_name if opening is None else _name(opening), sources)


def document_texts(exchange: Exchange) -> list[str]:
    """The sources, and the documents that are attached to a message."""
    parts = (placed.part for message in _messages(exchange) for placed in message.placed)
    attached = [part.text for part in parts if isinstance(part, Document)]
    return [*(source.text for source in exchange.sources or ()), *attached]


def groups(replies: Sequence[Ties]) -> list[str]:
    """Conversations that were given the same sources are joined.

    An app may give every reply the same few documents. They would leave too few groups to
    calibrate with, so then only conversations count.
    """
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.get(name, name)) != name:
            parents[name] = name = parents.get(parent, parent)
        return name

    first_with: dict[str, str] = {}
    for one in replies:
        if one.sources and one.given is None:
            other = first_with.setdefault(one.sources, one.conversation)
            least, most = sorted([root(one.conversation), root(other)])
            parents[most] = least
    apart = [one.conversation for one in replies]
    joined = [one.given or root(one.conversation) for one in replies]
    has_collapsed = len(set(joined)) < MIN_PER_LABEL and len(set(apart)) >= 2 * MIN_PER_LABEL
    return apart if has_collapsed else joined


def _opening(exchange: Exchange) -> list[str] | None:
    """The user's first message and the answer to it, which every later turn has in its history."""
    reply = Message("assistant", (Text(exchange.response), *(exchange.tool_calls or ())))
    said = list(dropwhile(lambda one: one.role != "user", [*_messages(exchange), reply]))
    if not said:
        return None
    answer = next(one for one in said if one.role == "assistant")
    return [said[0].content, answer.text, *(call.text for call in answer.tool_calls)]


def _messages(exchange: Exchange) -> list[Message]:
    return [*(exchange.history or ()), *filter(None, [exchange.prompt_message])]


def _name(value: object) -> str:
    return digest(as_json(value)).hex()
