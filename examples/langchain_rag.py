"""A LangChain retrieval chain, guarded by wrapping its model."""

from common import EMBEDDER, PAGES, QUESTIONS, show
from langchain_core.documents import Document
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_huggingface import HuggingFaceEmbeddings
from langchain_openai import ChatOpenAI
from llm_server import Endpoint, chosen_llm

from halu_guard_langchain import GuardedChatModel

PROMPT = "Context: {context}\n\nAnswer in one sentence.\nQuestion: {question}"


def join(documents: list[Document]) -> str:
    return "\n".join(document.page_content for document in documents)


def main(llm: Endpoint) -> None:
    model = ChatOpenAI(
        model=llm.model, base_url=llm.url, api_key=llm.key, temperature=0, max_tokens=40
    )
    store = InMemoryVectorStore.from_texts(
        list(PAGES.values()), HuggingFaceEmbeddings(model_name=EMBEDDER)
    )
    retriever = store.as_retriever(search_kwargs={"k": 2})
    chain = (
        {"context": retriever | join, "question": RunnablePassthrough()}
        | ChatPromptTemplate.from_template(PROMPT)
        | GuardedChatModel(model)
    )
    for question in QUESTIONS:
        reply = chain.invoke(question)
        show(question, reply.text, reply.response_metadata["halu_guard"])


if __name__ == "__main__":
    with chosen_llm(__doc__) as endpoint:
        main(endpoint)
