"""Every Python snippet of the docs runs, with scripted LLMs where it names the reader's own."""

import re
from pathlib import Path

import pytest
import scripted_langchain
import scripted_llama_index
from ferry import DOCUMENT, QUESTION, RIGHT, WRONG
from langchain_core.documents import Document
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough

ROOT = Path(__file__).parents[1]


class Retriever(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(DOCUMENT)]


def capacity() -> str:
    """How many people the ferry holds."""
    return RIGHT


def snippets():
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))):
        blocks = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        for number, code in enumerate(blocks):
            yield pytest.param(code, id=f"{page.stem}-{number}")


@pytest.mark.parametrize("code", list(snippets()))
def test_snippet(code, request):
    has_tools, replies = "tools" in code, iter([WRONG, RIGHT])
    model = scripted_langchain.Scripted(
        replies=[scripted_langchain.tool_call("capacity")] * has_tools + [WRONG, RIGHT]
    )
    prompt = ChatPromptTemplate.from_template("{context}\n\n{question}")
    names = {
        "question": QUESTION,
        "generate": lambda messages: next(replies),
        "tools": [capacity],
        "model": model,
        "retriever": Retriever(),
        "chain": {"context": Retriever(), "question": RunnablePassthrough()} | prompt | model,
        "llm": scripted_llama_index.Scripted(
            replies=["call capacity"] * has_tools + [WRONG, RIGHT]
        ),
        "index": scripted_llama_index.index_of(DOCUMENT),
    }
    if "RemoteDetector(url" in code:
        names["url"] = request.getfixturevalue("server").url
    assert "assert" in code or "print" in code, "A snippet must show what comes of it."
    exec(code, names)
