"""The back ends, with real models, against plain calls to transformers."""

import math

import diskcache
import numpy as np
import pytest
import torch
from pytest import approx
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    GPT2Config,
    GPT2LMHeadModel,
)

from halu_guard import Exchange, InputError, ModelError
from halu_guard.models import cache as cache_module
from halu_guard.models.cache import OutputCache
from halu_guard.models.nli import NliModel, label_order
from halu_guard.models.provider import read_logprobs
from halu_guard.models.proxy import ProxyModel, windows


def test_proxy_equals_a_plain_forward_pass_with_all_attention_kept(models):
    context, reply = "Who found radium?\n", "Marie Curie found it in Paris."
    reading = ProxyModel(models.proxy.name, "cpu", OutputCache()).read(context, reply)
    tokenizer = AutoTokenizer.from_pretrained(models.proxy.name)
    model = AutoModelForCausalLM.from_pretrained(
        models.proxy.name, attn_implementation="eager", dtype=torch.float32
    )
    before = [tokenizer.bos_token_id, *tokenizer.encode(context)]
    ids = before + tokenizer.encode(reply)
    with torch.no_grad():
        output = model(torch.tensor([ids]), output_attentions=True)
    p = output.logits[0, len(before) - 1 : -1].softmax(-1)
    assert reading.top == approx(p.topk(10).values.numpy(), abs=1e-4)
    assert reading.surprisal[2] == approx(-math.log(p[2, ids[len(before) + 2]]), abs=1e-3)
    assert reading.entropy == approx(torch.special.entr(p).sum(-1).numpy(), abs=1e-3)
    strongest = torch.stack(output.attentions).amax((0, 1, 2))[len(before) :, len(before) :]
    assert reading.attention_between(np.array([0, 1]), np.array([5])) == approx(
        float(strongest[5, :2].max()), abs=1e-3
    )


@pytest.mark.parametrize(("first", "total"), [(1, 5), (1, 100), (70, 75), (70, 200), (15, 17)])
def test_windows_score_each_token_once_with_context(first, total):
    plan = list(windows(first, total, 16))
    assert [t for _, begin, end in plan for t in range(begin, end)] == list(range(first, total))
    assert all(end - start <= 16 and begin - start >= min(8, begin) for start, begin, end in plan)


def test_text_beyond_another_architectures_window_is_read_whole(models, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(models.proxy.name)
    config = GPT2Config(vocab_size=len(tokenizer), n_positions=32, n_embd=16, n_layer=2, n_head=2)
    GPT2LMHeadModel(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    reply = "The ferry leaves at eight. " * 30 + "The end."
    reading = ProxyModel(str(tmp_path), "cpu", OutputCache()).read("Context. " * 40, reply)
    assert len(reading.top) == len(tokenizer.encode(reply))
    assert reading.offsets[-1, 1] == len(reply)
    assert (reading.attention[:, 1] > 0).all()


def test_special_tokens_typed_as_text_stay_text(models):
    assert len(models.proxy.read("", "<|im_end|>").top) > 1


def test_nli_reads_the_three_relations_and_batching_changes_nothing(models):
    premise = "The shop closes at six on weekdays."
    pairs = [(premise, h) for h in ("The shop closes.", "The shop sells hats.", "It never closes.")]
    entailed, neutral, contradicted = models.nli.judge(pairs)
    assert min(entailed.entailment, neutral.neutral, contradicted.contradiction) > 0.8
    alone = NliModel(models.nli.name, "cpu", OutputCache(), "auto").judge(pairs[:1])
    assert alone[0].entailment == approx(entailed.entailment, abs=2e-3)


def test_label_order_comes_from_the_model():
    assert label_order("m", {0: "CONTRADICTION", 1: "entailment", 2: "Neutral"}) == [1, 2, 0]
    with pytest.raises(ModelError, match="id2label"):
        label_order("m", {0: "LABEL_0", 1: "LABEL_1"})


def test_folder_that_is_missing_or_empty_is_refused_with_the_cure(tmp_path):
    with pytest.raises(ModelError, match="does not exist"):
        NliModel(str(tmp_path / "absent"), "cpu", OutputCache()).load()
    with pytest.raises(ModelError, match="save_pretrained"):
        NliModel(str(tmp_path), "cpu", OutputCache()).load()


def test_encoder_is_refused_as_the_proxy(models):
    with pytest.raises(ModelError, match="not a causal language model"):
        ProxyModel(models.embedder.name, "cpu", OutputCache()).load()


def test_cache_computes_each_input_once_across_runs_and_stores_no_text(tmp_path):
    asked = []

    def compute(texts):
        asked.extend(texts)
        return [{"length": np.array([len(text)])} for text in texts]

    OutputCache(tmp_path).fetch("m", ["private", "private"], compute)
    again = OutputCache(tmp_path).fetch("m", ["new", "private"], compute)
    OutputCache(tmp_path).fetch("other", ["new"], compute)
    assert asked == ["private", "new", "new"]
    assert [int(output["length"][0]) for output in again] == [3, 7]
    assert not any(b"private" in path.read_bytes() for path in tmp_path.glob("*/*"))


def test_cache_without_a_folder_remembers_the_latest_and_forgets_the_oldest():
    cache, asked = OutputCache(), []

    def compute(texts):
        asked.extend(texts)
        return [{"megabyte": np.zeros(2**20, np.uint8)} for _ in texts]

    for text in [*map(str, range(100)), "99", "0"]:
        cache.fetch("m", [text], compute)
    assert asked[99:] == ["99", "0"]


def test_cache_on_disk_is_pruned_oldest_first(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_module, "_DISK_BYTES", 2**20)
    asked = []

    def compute(texts):
        asked.extend(texts)
        return [{"numbers": np.zeros(2**15, np.uint8)} for _ in texts]

    OutputCache(tmp_path).fetch("m", list(map(str, range(200))), compute)
    OutputCache(tmp_path).fetch("m", ["199", "0"], compute)
    assert asked[200:] == ["0"]
    assert sum(path.stat().st_size for path in tmp_path.glob("*/*")) < 2 * 2**20


def test_cache_unpickles_nothing(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    def fetch():
        return OutputCache(tmp_path).fetch("m", ["text"], lambda _: [{"n": np.ones(1)}])

    fetch()
    with diskcache.Cache(tmp_path / "model-outputs") as stored:
        (key,) = stored
        stored[key] = Marker()
    assert fetch()[0]["n"] == 1 and not (tmp_path / "unpickled").exists()


def test_damaged_cache_is_refused_with_the_cure(tmp_path):
    OutputCache(tmp_path)
    (database,) = tmp_path.glob("*/*")
    database.write_text("not a database, " * 20)
    with pytest.raises(InputError, match="delete"):
        OutputCache(tmp_path)


def test_provider_tokens_that_split_a_character_are_aligned_by_bytes():
    pieces = [b" ", b"caf", b"\xc3", b"\xa9", b"!", b"<end>"]
    tokens = [{"token": "?", "bytes": list(piece), "logprob": -1.0} for piece in pieces]
    reading = read_logprobs("café!", Exchange(response="", logprobs=tokens).logprobs)
    assert reading.offsets.tolist() == [[0, 3], [3, 4], [3, 4], [4, 5]]
