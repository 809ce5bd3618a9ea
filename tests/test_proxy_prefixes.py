"""A reply that has grown costs the proxy only its new tokens. The models are tiny and random."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from halu_guard.models import prefixes
from halu_guard.models.cache import OutputCache
from halu_guard.models.proxy import ProxyModel
from halu_guard.schema.settings import Settings

CONTEXT = "You sell tickets for the ferry at the pier of Port Alder. When does the ferry leave?\n"
REPLY = "".join(f"Boat {number} leaves the pier at eight. " for number in range(16))
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
MODELS = {
    "llama": {"intermediate_size": 32},
    "gpt2": {},
    "mistral": {"intermediate_size": 32, "num_key_value_heads": 1, "sliding_window": 8},
}


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    tokenizer, root = AutoTokenizer.from_pretrained(Settings().proxy), tmp_path_factory.mktemp("m")
    torch.manual_seed(0)
    for kind, sizes in MODELS.items():
        config = AutoConfig.for_model(
            kind, vocab_size=len(tokenizer), initializer_range=0.3, **SMALL, **sizes
        )
        AutoModelForCausalLM.from_config(config).save_pretrained(root / kind)
        tokenizer.save_pretrained(root / kind)
    return lambda kind="llama": ProxyModel(str(root / kind), "cpu", OutputCache(), window=64)


def assert_same(reading, expected):
    for name, values in vars(expected).items():
        np.testing.assert_allclose(getattr(reading, name), values, 2e-3, 2e-3, err_msg=name)


@pytest.mark.parametrize("kind", MODELS)
def test_reply_that_grows_shrinks_or_changes_reads_as_in_one_pass(make, kind):
    proxy = make(kind)
    for reply in (REPLY[:14], REPLY[:70], REPLY[:32], "No.", REPLY[:300], f"{REPLY[:290]} No."):
        assert_same(proxy.read(CONTEXT, reply), make(kind).read(CONTEXT, reply))


@pytest.mark.parametrize("length", [70, len(REPLY) - 25])
def test_only_new_tokens_pass_through_the_model_also_beyond_one_window(make, length):
    proxy, fed = make(), []
    before = proxy.read(CONTEXT, REPLY[:length])
    with proxy.load()._model.register_forward_pre_hook(lambda _, ids: fed.append(ids[0].numel())):
        after = proxy.read(CONTEXT, REPLY[: length + 20])
    assert 0 < sum(fed) <= len(after.top) - len(before.top) + 3


def test_threads_share_a_store_that_stays_within_its_bound(make, monkeypatch):
    monkeypatch.setattr(prefixes, "_BYTES", 120_000)
    proxy = make()
    asked = [(f"{n % 5} {CONTEXT}", REPLY[: 20 + 4 * n]) for n in range(20)]
    with ThreadPoolExecutor(4) as pool:
        readings = list(pool.map(lambda pair: proxy.read(*pair), asked))
    for pair, reading in zip(asked, readings, strict=True):
        assert_same(reading, make().read(*pair))
    kept = proxy._prefixes._kept.values()
    assert 0 < len(kept) < 5 and sum(prefix.size for prefix in kept) <= 120_000
