"""AMR triples on written-out graphs and on gold ones, and the path through the real amrlib."""

import gzip
import json
import os
from pathlib import Path

import penman
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration

from halu_guard import Detector, Exchange, ModelError
from halu_guard.annotate.analysis import analyse
from halu_guard.annotate.graph.amr import graph_triples
from halu_guard.models.bundle import Models
from halu_guard.schema.settings import Settings

DATA = Path(os.environ.get("HALU_GUARD_DATA", Path(__file__).parents[2] / "shared" / "data"))
GOLD = DATA / "amr_little_prince" / "amr-bank-struct-v3.0.txt.gz"


def words(triples, sentence):
    return {tuple(sentence[a:b] for a, b in (t.subject, t.verb, t.object)) for t in triples}


@pytest.mark.parametrize(
    ("sentence", "graph", "expected"),
    [
        (
            "The letter was written by Marie Curie in 1903.",
            '(w / write-01 :ARG1 (l / letter) :ARG0 (p / person :name (n / name :op1 "Marie" '
            ':op2 "Curie")) :time (d / date-entity :year 1903))',
            {("Marie Curie", "written", "letter"), ("Marie Curie", "written", "1903")},
        ),
        (
            "The girl who sells pears and plums smiled.",
            "(s / smile-01 :ARG0 (g / girl :ARG0-of (s2 / sell-01 "
            ":ARG1 (a / and :op1 (p / pear) :op2 (p2 / plum)))))",
            {("girl", "sells", "pears"), ("girl", "sells", "plums")},
        ),
        ("She is a pilot.", "(p / pilot :domain (s / she))", {("She", "is", "pilot")}),
        ("The boy wants to go.", "(w / want-01 :ARG0 (b / boy) :ARG1 (g / go-02 :ARG0 b))", set()),
    ],
)
def test_triples_follow_roles_not_word_order(parse, sentence, graph, expected):
    assert words(graph_triples(graph, parse(sentence)), sentence) == expected


def test_broken_graph_is_a_failed_parse(parse):
    assert graph_triples("(a / b :ARG0", parse("A b.")) is None


@pytest.mark.skipif(not GOLD.exists(), reason="set HALU_GUARD_DATA to the folder of public sets")
def test_gold_graphs_of_the_little_prince(parse):
    graphs = penman.loads(gzip.decompress(GOLD.read_bytes()).decode())
    found = {}
    for graph in graphs:
        sentence = graph.metadata["snt"]
        triples = graph_triples(penman.encode(graph), parse(sentence))
        found[graph.metadata["id"]] = words(triples, sentence)
    assert len(found) == 1562
    assert ("I", "saw", "picture") in found["lpp_1943.2"]
    assert ("It", "was", "picture") in found["lpp_1943.3"]
    assert any(triple[1:] == ("swallow", "prey") for triple in found["lpp_1943.5"])
    # Many of the book's sentences are a few words of dialogue, with no object at all.
    assert sum(map(bool, found.values())) > 0.4 * len(found)


@pytest.fixture(scope="module")
def amr_folder(tmp_path_factory):
    """A tiny T5 that has learnt one graph by heart, and to write nonsense for another sentence."""
    lessons = {
        "The dog chased a cat.": "( chase-01 :ARG0 ( cat ) :ARG1 ( dog ) ) </s>",
        "The farmer sold apples.": "</s>",
    }
    tokens = " ".join([*lessons, *lessons.values()]).split()
    vocabulary = {t: i for i, t in enumerate(dict.fromkeys(["<pad>", "</s>", "<unk>", *tokens]))}
    core = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="</s>")
    torch.manual_seed(0)
    task = {"model_name_or_path": "not/on-the-hub", "max_in_len": 20, "max_out_len": 20}
    sizes = {"d_model": 32, "d_ff": 64, "d_kv": 16, "num_layers": 1, "num_heads": 2}
    config = T5Config(vocab_size=len(vocabulary), dropout_rate=0.0, **sizes)
    config.update({"decoder_start_token_id": 0, "task_specific_params": {"parse_amr": task}})
    model = T5ForConditionalGeneration(config)
    inputs = tokenizer(list(lessons), padding=True, return_tensors="pt")
    labels = tokenizer(list(lessons.values()), padding=True, return_tensors="pt").input_ids
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        model(inputs.input_ids, inputs.attention_mask, labels=labels).loss.backward()
        optimiser.step()
    # Published models carry this ban, which would break the graph's repeated brackets.
    model.generation_config.no_repeat_ngram_size = 1
    folder = tmp_path_factory.mktemp("amr")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    meta = {"inference_module": ".parse_xfm.inference", "inference_class": "Inference"}
    meta |= {"model_fn": "model.safetensors", "kwargs": {"num_beams": 1}}
    (folder / "amrlib_meta.json").write_text(json.dumps(meta))
    return folder


def test_amrlib_parses_and_a_failed_parse_falls_back_with_a_warning(amr_folder):
    reply = "The dog chased a cat. The farmer sold apples."
    analysis = analyse(Exchange(response=reply), Models(Settings(amr=amr_folder), "cpu"))
    first, second = (
        words(t, c.text) for t, c in zip(analysis.triples, analysis.claims, strict=True)
    )
    # The model was taught the roles reversed, so this triple can only have come from its graph.
    assert first == {("cat", "chased", "dog")}
    assert second == {("farmer", "sold", "apples")}
    assert [warning.code for warning in analysis.warnings] == ["amr_failed"]


def test_folder_without_a_model_is_refused_with_the_cure(tmp_path):
    with pytest.raises(ModelError, match=r"amrlib_meta\.json.*Unpack"):
        Detector(amr=tmp_path).check("The dog chased a cat.")
