"""Collect the evidence of an exchange, once. It takes no model.

A plug-in passes the messages as the LLM got them, and the retrieved documents as `sources`. It
need not cut the documents out of the messages: a copy of a source in this turn's user messages
or in the system prompt, plain or as its `repr`, is left out here, and so is the template around
the user's question. Each source thus counts once, under its own id.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from halu_guard.annotate.pasted import Pasted, find_copies, find_pasted, outside
from halu_guard.evidence.items import EvidenceList, Item, Standing, UnreadPlace
from halu_guard.schema.exchange import Exchange, Source
from halu_guard.schema.messages import Document, Message, Role, Text, Unread
from halu_guard.schema.report import Origin
from halu_guard.text.markdown import without_reasoning
from halu_guard.text.sentences import Range

_STANDINGS: dict[Role, Standing] = {
    "system": "system",
    "user": "user",
    "assistant": "earlier_turn",
    "tool": "tool_result",
}

_Placed = tuple[Origin, int, Message]


def collect_evidence(
    exchange: Exchange,
    *,
    finds_pasted: bool = True,
    compares_sources: bool = True,
    facts: Sequence[Source] = (),
) -> EvidenceList:
    """The items, oldest first: the `facts`, the history, then `sources`, then the prompt.

    `finds_pasted` allows the guess at documents in a message's words; in this turn, `sources`
    overrule it. Where nothing `compares_sources`, this turn's words stay whole.
    """
    messages = _messages(exchange)
    sources = [
        Item(source.text, "source", "source", index, source_id=source.id, names=source.names)
        for index, source in enumerate(exchange.sources or ())
    ]
    items: list[Item] = []
    has_pasted = False
    for item in _items(exchange, messages):
        if item.standing == "earlier_turn":
            items += item.without_reasoning()
            continue
        pasted = None
        if item.standing == "user" and not item.is_current and finds_pasted:
            pasted = _of_earlier_turn(item.text)
        elif item.standing in ("user", "system") and item.is_current and compares_sources:
            pasted = _of_this_turn(item, exchange, finds_pasted)
            has_pasted = has_pasted or pasted is not None
        items += _split(item, pasted) if pasted else [item]
    before_prompt = sum(item.origin == "history" for item in items)
    items[before_prompt:before_prompt] = sources
    items[:0] = [
        Item(fact.text, "fact", "fact", index, source_id=fact.id)
        for index, fact in enumerate(facts)
        if fact.text.strip()
    ]
    is_attached = any(item.standing == "source" and item.is_current for item in items)
    return EvidenceList(
        items=tuple(items),
        messages={(at, i): one.content for at, i, one in messages if one.role != "assistant"},
        unread=tuple(_unread(messages)),
        has_documents=exchange.sources is not None or has_pasted or is_attached,
        has_tool_results=bool(exchange.tool_results),
        question=_last_words(items) if has_pasted else exchange.question,
        has_tools=exchange.tools is not None
        or bool(exchange.tool_calls)
        or any(message.tool_calls or message.tool_results for *_, message in messages),
    )


def _messages(exchange: Exchange) -> list[_Placed]:
    """The history, and then the prompt unless the history holds it already."""
    history, prompt = exchange.history or (), exchange.prompt_message
    messages: list[_Placed] = [("history", index, one) for index, one in enumerate(history)]
    if prompt is None or not (prompt.content.strip() or _has_attachment(prompt)):
        return messages
    last = next(filter(_speaks, reversed(history)), None)
    is_repeated = last is not None and last.role == "user" and last.text == prompt.text
    if is_repeated and (last == prompt or not _has_attachment(prompt)):
        return messages
    return [*messages, ("prompt", 0, prompt)]


def _speaks(message: Message) -> bool:
    said = without_reasoning(message.text) if message.role == "assistant" else message.text
    return message.role in ("user", "assistant") and bool(said.strip())


def _has_attachment(message: Message) -> bool:
    return any(isinstance(part, Document | Unread) for part in message.parts)


def _opening(messages: Sequence[_Placed]) -> int:
    """Where this turn begins. A template may give the documents and the question a message each."""
    opening = None
    for place, (_, _, message) in reversed(list(enumerate(messages))):
        if message.role == "user" and not message.tool_results:
            opening = place
        elif opening is not None and message.role != "system":
            break
    return opening or 0


def _unread(messages: Sequence[_Placed]) -> Iterator[UnreadPlace]:
    opening = _opening(messages)
    for place, (origin, index, message) in enumerate(messages):
        for part, _, _, result in message.placed:
            if isinstance(part, Unread):
                is_attached = result is None and message.role in ("user", "system")
                yield UnreadPlace(origin, index, part.what, is_attached, place >= opening)


def _items(exchange: Exchange, messages: Sequence[_Placed]) -> Iterator[Item]:
    opening, results = _opening(messages), set(exchange.tool_results)
    for place, (origin, index, message) in enumerate(messages):
        is_current = place >= opening or place in results or message.role == "system"
        words = Item("", _STANDINGS[message.role], origin, index, is_current=is_current)
        found: list[Item] = []
        for part, start, end, result in message.placed:
            if not isinstance(part, Text | Document):
                continue
            item = replace(words, text=part.text, start=start)
            if isinstance(part, Document):
                item = replace(item, standing="source", source_id=part.id or part.title)
                names = tuple(filter(None, (part.id, part.title)))
                item = replace(item, names=names, is_attached=True)
            if result is not None:
                item = replace(item, standing="tool_result", is_current=place in results)
                item = replace(item, call=exchange.call_of(result, index), failed=result.failed)
            elif not part.text:
                continue
            elif isinstance(part, Text) and found and found[-1].standing == words.standing:
                # A template may be spread over several blocks of text.
                first = found.pop().start
                item = replace(item, text=message.content[first:end], start=first)
            found.append(item)
        # That a call was answered counts even if the answer is empty.
        yield from (one for one in found if one.text.strip() or one.standing == "tool_result")


def _of_earlier_turn(text: str) -> Pasted | None:
    """All that stands beside the documents may be a statement that binds later replies."""
    pasted = find_pasted(text, is_system=False)
    if pasted is None or not pasted.documents:
        return None
    return Pasted(pasted.documents, outside(text, [(0, len(text))], pasted.documents))


def _of_this_turn(item: Item, exchange: Exchange, finds_pasted: bool) -> Pasted | None:
    is_system = item.standing == "system"
    if exchange.sources is not None:
        return find_copies(item.text, [one.text for one in exchange.sources], is_system=is_system)
    return find_pasted(item.text, is_system=is_system) if finds_pasted else None


def _split(item: Item, pasted: Pasted) -> list[Item]:
    def part(where: Range) -> Item:
        return replace(item, text=item.text[slice(*where)], start=item.start + where[0])

    documents = [_as_document(part(where)) for where in pasted.documents]
    return sorted([*documents, *map(part, pasted.rest)], key=lambda one: one.start)


def _as_document(item: Item) -> Item:
    # A document that was pasted as its repr has escaped line breaks.
    text = item.text.replace("\\n", " \n")
    as_given = None if text == item.text else item.text
    return replace(item, text=text, standing="source", as_given=as_given)


def _last_words(items: Sequence[Item]) -> str | None:
    said = [item for item in items if item.standing == "user" and item.is_current]
    last = [
        one.text for one in said if (one.origin, one.index) == (said[-1].origin, said[-1].index)
    ]
    return "\n".join(last) if last else None
