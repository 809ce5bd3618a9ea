"""A LangChain retrieval chain on a local model, watched by halu-guard. It needs no key.

python examples/langchain_rag.py ["a question" ...]
"""

import sys

from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_huggingface import ChatHuggingFace, HuggingFaceEmbeddings, HuggingFacePipeline
from transformers.utils import logging

from halu_guard import Report
from halu_guard_langchain import HallucinationCallbackHandler

PAGES = {
    "tickets.md": "An adult ticket for the Kessa ferry costs 14 euros. Children travel free.",
    "timetable.md": "The Kessa ferry leaves Port Alder at 8:30 am. The crossing takes 50 minutes.",
    "on-board.md": "The ferry has a small cafe. It carries bicycles, but no cars.",
}
QUESTIONS = ["How much is an adult ticket?", "Who built the ferry, and when?"]


def join(documents: list[Document]) -> str:
    return "\n".join(document.page_content for document in documents)


def show(report: Report) -> None:
    print(f"halu-guard: {'passed' if report.passed else 'NOT PASSED'} ({report.status})")
    for sentence in report.sentences:
        if sentence.flagged:
            print(f"  {sentence.kind}, {sentence.score:.2f}: {sentence.text!r}")
            for evidence in sentence.evidence[:1]:
                print(f"    closest evidence, {evidence.source_id}: {evidence.text!r}")


def main(questions: list[str]) -> None:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    store = InMemoryVectorStore.from_documents(
        [Document(text, metadata={"source": name}) for name, text in PAGES.items()],
        HuggingFaceEmbeddings(model_name="sentence-transformers/all-MiniLM-L6-v2"),
    )
    llm = HuggingFacePipeline.from_model_id(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        task="text-generation",
        model_kwargs={"dtype": "float32"},
        pipeline_kwargs={"max_new_tokens": 48, "do_sample": False, "return_full_text": False},
    )
    retriever = store.as_retriever(search_kwargs={"k": 2})
    chain = (
        {"context": retriever | join, "question": RunnablePassthrough()}
        | ChatPromptTemplate.from_template("{context}\n\nAnswer in one sentence: {question}")
        | ChatHuggingFace(llm=llm)
        | StrOutputParser()
    )

    # These two lines are all that halu-guard adds.
    reports: list[Report] = []
    config = {"callbacks": [HallucinationCallbackHandler(on_report=reports.append)]}

    for question in questions:
        print(f"\nQ: {question}\nA: {chain.invoke(question, config)!r}")
        show(reports.pop())


if __name__ == "__main__":
    main(sys.argv[1:] or QUESTIONS)
