"""The quicker DeBERTa and its adapters, on a small random model, and the shipped adapter."""

import pytest
import torch
from pytest import approx
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from halu_guard import ModelError
from halu_guard.models import deberta
from halu_guard.models.adapter import Adapter, read_adapter, shipped_adapter
from halu_guard.models.cache import OutputCache
from halu_guard.models.deberta import Deberta, is_supported
from halu_guard.models.nli import NliModel
from halu_guard.models.word_table import word_table
from halu_guard.schema.settings import SMALL_NLI
from halu_guard.training.adapting import fit_adapter, mean_adapter, new_adapter


@pytest.fixture
def stock():
    torch.manual_seed(0)
    config = DebertaV2Config(
        vocab_size=50,
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=4,
        intermediate_size=48,
        pooler_hidden_size=32,
        num_labels=3,
        initializer_range=0.3,
        relative_attention=True,
        position_biased_input=False,
        share_att_key=True,
        pos_att_type=["p2c", "c2p"],
        position_buckets=16,
        max_position_embeddings=96,
        norm_rel_ebd="layer_norm",
    )
    assert is_supported(config)
    return DebertaV2ForSequenceClassification(config).eval()


def texts(*lengths):
    return [torch.randint(1, 50, (length,)).tolist() for length in lengths]


def random_adapter(key, width_in, width_out):
    return {f"{key}.down": torch.randn(width_in, 2) / 4, f"{key}.up": torch.randn(2, width_out) / 4}


def logits(model, some):
    return torch.cat([model(torch.tensor([text])).logits for text in some]).detach()


def test_quicker_deberta_gives_the_stock_numbers(stock):
    some = texts(2, 7, 90)
    assert torch.allclose(Deberta(stock, torch.float32)(some), logits(stock, some), atol=1e-4)


def test_quicker_deberta_has_the_stock_gradients(stock):
    (text,), adapter = texts(30), random_adapter("1.widen", 32, 48)
    weight = stock.deberta.encoder.layer[1].intermediate.dense.weight
    (expected,) = torch.autograd.grad(stock(torch.tensor([text])).logits[0, 0], weight)
    up = torch.zeros(2, 48, requires_grad=True)
    model = Deberta(stock, torch.float32, learns=True).adapted(adapter | {"1.widen.up": up})
    (found,) = torch.autograd.grad(model([text])[0, 0], up)
    assert torch.allclose(found, (expected @ adapter["1.widen.down"]).T, atol=1e-4)


def test_word_embeddings_are_read_from_the_models_file(stock, tmp_path):
    stock.save_pretrained(tmp_path)
    weight = stock.deberta.embeddings.word_embeddings.weight.detach()
    assert torch.equal(word_table(str(tmp_path), weight * 0)([7, 49, 7]), weight[[7, 49, 7]])
    (tmp_path / "model.safetensors").unlink()
    assert torch.equal(word_table(str(tmp_path), weight)([0, 3]), weight[[0, 3]])


@pytest.mark.parametrize("copied_up_to", [0, 32])
def test_mean_of_two_adapters_adds_half_of_each_term_to_the_weights(
    stock, monkeypatch, copied_up_to
):
    monkeypatch.setattr(deberta, "_SMALL_WIDTH", copied_up_to)
    some, adapters = texts(5, 20), [random_adapter("1.widen", 32, 48) for _ in range(2)]
    plain = Deberta(stock, torch.float32)
    before, adapted = plain(some), plain.adapted(mean_adapter(adapters))(some)
    assert torch.equal(plain(some), before)
    for adapter in adapters:
        term = adapter["1.widen.down"] @ adapter["1.widen.up"]
        stock.deberta.encoder.layer[1].intermediate.dense.weight += term.T / 2
    assert torch.allclose(adapted, logits(stock, some), atol=1e-4)
    assert not torch.allclose(adapted, before, atol=1e-2)


def test_adapter_learns_a_rule_that_holds_on_new_texts(stock):
    model = Deberta(stock, torch.float32, learns=True)
    every = [[1 + n % 2, *rest] for n, rest in enumerate(texts(*[1] * 1700))]
    allowed = torch.tensor([[n % 2 == 0, n % 2 == 1, n % 2 == 1] for n in range(1700)])
    tensors = fit_adapter(model, new_adapter(model, 16), every[:1600], allowed[:1600], rate=0.01)

    def right(one):
        return allowed[1600:].gather(1, one(every[1600:]).argmax(1)[:, None]).float().mean()

    assert right(model) < 0.8 < 0.9 < right(model.adapted(tensors))


def test_adapter_survives_its_file(tmp_path):
    adapter = Adapter("some-model", random_adapter("0.merge", 4, 4))
    (tmp_path / "adapter").write_bytes(adapter.to_bytes())
    read = read_adapter(tmp_path / "adapter")
    assert (read.model, read.digest) == (adapter.model, adapter.digest)


def test_adapter_for_another_model_is_refused():
    adapter = Adapter("some-model", random_adapter("0.merge", 4, 4))
    with pytest.raises(ModelError, match="another model"):
        NliModel(SMALL_NLI, "cpu", OutputCache(), "auto", adapter).judge([("A.", "B.")])


def test_adapter_for_samples_agrees_in_both_precisions():
    premise = "The ferry holds 120 people and leaves at nine."
    pairs = [(premise, said) for said in ("It holds 120 people.", "It holds 450 people.")]
    (true, false), half = (
        NliModel(
            SMALL_NLI, "cpu", OutputCache(), precision, shipped_adapter("samples", SMALL_NLI)
        ).judge(pairs)
        for precision in ("fp32", "auto")
    )
    assert true.entailment > 0.7 and false.contradiction > 0.7
    assert [one.entailment for one in half] == approx([true.entailment, false.entailment], abs=0.02)
