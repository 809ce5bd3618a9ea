"""A LlamaIndex query engine, guarded by wrapping it."""

from common import EMBEDDER, PAGES, QUESTIONS, show
from huggingface_hub.constants import HF_HUB_CACHE
from llama_index.core import Document, VectorStoreIndex
from llama_index.embeddings.huggingface import HuggingFaceEmbedding
from llama_index.llms.openai_like import OpenAILike
from llm_server import Endpoint, chosen_llm

from halu_guard_llama_index import GuardedQueryEngine


def main(llm: Endpoint) -> None:
    model = OpenAILike(
        model=llm.model,
        api_base=llm.url,
        api_key=llm.key,
        is_chat_model=True,
        temperature=0,
        max_tokens=40,
    )
    # LlamaIndex would download the detector's embedder again, into a folder of its own.
    embedder = HuggingFaceEmbedding(EMBEDDER, cache_folder=HF_HUB_CACHE)
    index = VectorStoreIndex.from_documents(
        [Document(text=text) for text in PAGES.values()], embed_model=embedder
    )
    engine = GuardedQueryEngine(index.as_query_engine(llm=model))
    for question in QUESTIONS:
        response = engine.query(question)
        show(question, str(response), response.metadata["halu_guard"])


if __name__ == "__main__":
    with chosen_llm(__doc__) as endpoint:
        main(endpoint)
