"""Paper 2: the graph, the network, its data and its training."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch_geometric.data import Batch

from halu_guard import Detector, InputError
from halu_guard.cli.setup import train_dialogue
from halu_guard.papers.dialogue.classes import CLASSES
from halu_guard.papers.dialogue.encoded import encode
from halu_guard.papers.dialogue.network import TemporalGraphNetwork
from halu_guard.papers.dialogue.served import load_served
from halu_guard.signals.dialogue.comparison import by_judge
from halu_guard.signals.dialogue.window import build_window
from halu_guard.signals.running import read_signals
from halu_guard.training.dialogue import figures, published, serving
from halu_guard.training.dialogue.labelled import Dialogue, read_dialogues
from halu_guard.training.dialogue.prefixes import read_prefixes
from halu_guard.training.dialogue.splits import folds, is_for_design, split
from halu_guard.training.dialogue.training import for_traffic

VERSION_1 = Path(__file__).with_name("stored") / "dialogue-v1.safetensors"
TEXT = "A1: Is Oslo big?\nB1: It is small.\nA2: Why?\nB2: Oslo has few people.\nA3: Oh.\nB3: Yes."


@pytest.fixture
def read(tmp_path):
    def run(*rows):
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return read_dialogues(tmp_path / "rows.jsonl")

    return run


def diahalu(domain="World Knowledge", index='[[2, "Reasoning Error"]]'):
    return {"text": TEXT, "domain": domain, "index": index}


def test_message_passing_by_hand():
    layer = TemporalGraphNetwork(2, 1, width=2, dropout=0).layers[0]
    layer.norm = torch.nn.Identity()
    with torch.no_grad():
        layer.of_node.weight.copy_(torch.eye(2))
        layer.of_node.bias.zero_()
        layer.of_edge.weight.copy_(torch.tensor([[1.0], [-1.0]]))
        layer.out.weight.copy_(2 * torch.eye(2))
    graph = encode([[1, 2], [3, 4], [0, 1]], [(0, 2, 0), (1, 2, 1)], [[3], [1]])
    updated = layer(graph.x, graph.edge_index, graph.edge_table, graph.edge_row)
    # Node 2 gets relu([1+3, 2-3]) + relu([3+1, 4-1]) = [8, 3], doubled, plus itself.
    assert updated.tolist() == [[1, 2], [3, 4], [16, 7]]


def test_graphs_of_a_batch_do_not_mix():
    torch.manual_seed(0)
    network = TemporalGraphNetwork(2, 1, width=8, dropout=0)
    graphs = [encode([[1, 2], [3, n]], [(0, 1, 0)], [[n]]) for n in (1, 5)]
    logits, attention = network(Batch.from_data_list(graphs))
    assert torch.allclose(logits[1], network(Batch.from_data_list(graphs[1:]))[0][0], atol=1e-6)
    assert attention.reshape(2, 2).sum(1).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("variant", "edges", "encoded"),
    [("T", 10, 10), ("E", 2, 2), ("ET", 12, 12), ("E'T", 12, 10), ("ET'", 12, 2)],
)
def test_variant_has_its_edges(read, models, variant, edges, encoded):
    graph = published.whole_graph(read(diahalu())[0], published.VARIANTS[variant], models)
    assert graph.edge_index.shape[1] == edges
    assert graph.edge_table[graph.edge_row].any(1).sum() == encoded


def test_weighted_sampler_lets_a_rare_class_be_learnt():
    labels = np.array(([0] * 19 + [4]) * 4)
    graphs = [encode([[label, 1], [0, 1]], [(0, 1, 0)], [[1]]) for label in labels]
    network = published.fit(graphs, labels, np.arange(60), np.arange(60, 80), seed=0)
    assert published.predict(network, graphs).argmax(1).tolist() == labels.tolist()


def test_rounds_after_the_first_fault_are_unlabelled(read):
    (dialogue,) = read(diahalu())
    assert [one.label for one in dialogue.rounds] == [0, CLASSES.index("reasoning_error"), None]
    assert [message.content for message in dialogue.prefix(1).history] == ["Is Oslo big?"]


def test_in_chit_chat_either_speaker_is_judged_as_the_assistant(read):
    (dialogue,) = read(diahalu("Chit-Chat"))
    assert dialogue.rounds[1].places == (2, 3)
    assert [message.role for message in dialogue.prefix(2).history] == ["assistant", "user"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (diahalu(index="[[1, 2]]"), "not a row of DiaHalu"),
        ({"messages": [{"role": "assistant", "content": "Hi", "fault": "rude"}]}, "non_factual"),
        ({"messages": [{"role": "user", "content": "Hi", "fault": "irrelevance"}]}, "assistant's"),
        ({"response": "Hi"}, '"messages" is missing'),
    ],
)
def test_broken_dialogue_is_refused_with_its_line(read, row, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read(diahalu(), row)


def test_splits_differ_keep_groups_whole_and_never_test_on_design_dialogues():
    dialogues = [Dialogue((), (), 0, f"group {n // 2}", "all") for n in range(200)]
    runs = [split(dialogues, run) for run in (0, 1)]
    assert set(runs[0].test) != set(runs[1].test)
    for run in runs:
        parts = [
            {dialogues[i].group for i in part} for part in (run.train, run.validation, run.test)
        ]
        assert (len(run.test), sum(map(len, parts))) == (40, 100)
        assert not any(is_for_design(dialogues[i]) for i in run.test)


def test_folds_test_each_dialogue_once_unless_it_is_for_design():
    dialogues = [Dialogue((), (), 0, f"group {n // 2}", "all") for n in range(200)]
    tested = sorted(place for fold in folds(dialogues, 3) for place in fold.test)
    assert tested == [place for place, one in enumerate(dialogues) if not is_for_design(one)]


def test_classes_of_a_dialogue_by_hand():
    rounds = np.array([[0.5, 0.5, 0, 0, 0, 0], [0.6, 0, 0.4, 0, 0, 0]])
    assert serving.score_dialogue(rounds) == pytest.approx([0.3, 0.7 * 5 / 9, 0.7 * 4 / 9, 0, 0, 0])


def test_table_one_by_hand():
    measured = figures.table_one(np.array([0, 0, 1, 2]), np.eye(6)[[0, 1, 1, 1]])
    expected = [0.5, (2 * 2 / 3 + 0.5) / 4, 0.75, 0.8, 0.75]
    assert list(measured.values()) == pytest.approx(expected)


def test_network_trained_on_a_users_dialogues_is_what_the_detector_uses(tmp_path, capsys):
    def messages(number, is_faulty):
        reply = "Our prices are the best in the world" if is_faulty else "The desk opens at 9 am"
        return [
            {"role": "assistant", "content": "Hello!"},
            {"role": "user", "content": f"What can you tell customer {number}?"},
            {"role": "assistant", "content": f"{reply}, friend.", "fault": is_faulty or None},
        ]

    rows = [{"messages": messages(n, n % 2 and "overreliance")} for n in range(30)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    train_dialogue([tmp_path / "rows.jsonl"], tmp_path / "own.safetensors")
    assert "rounds 60, faulty 15, network 1" in capsys.readouterr().out
    own = Detector(dialogue=tmp_path / "own.safetensors")
    kinds = [own.check_conversation(messages(99, fault)).kind for fault in (False, True)]
    assert kinds == [None, "overreliance"]


def test_too_few_dialogues_are_refused(tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps(diahalu()))
    with pytest.raises(InputError, match="at least 20"):
        train_dialogue([tmp_path / "rows.jsonl"], tmp_path / "own.safetensors")


@pytest.mark.parametrize(
    ("stored", "message"),
    [(None, "Cannot read"), ({}, "holds no dialogue network"), ({"format_version": 3}, "Upgrade")],
)
def test_unusable_network_is_refused_with_the_cure(tmp_path, stored, message):
    path = tmp_path / "own.safetensors"
    if stored is not None:
        save_file({"w": torch.zeros(1)}, path, {"halu_guard": json.dumps(stored)})
    with pytest.raises(InputError, match=message):
        load_served(path)


@pytest.mark.parametrize("network", [None, VERSION_1], ids=["shipped", "trained with it"])
def test_without_the_proxy_a_network_runs_and_says_if_that_leaves_it_uncalibrated(network):
    detector = Detector(proxy=None, dialogue=network)
    report = detector.check("Oslo is in Norway.", prompt="Where is Oslo?")
    assert math.isfinite(report.signals["dialogue"]) and report.passed
    assert report.calibrated == (network is None)


def test_judges_verdict_is_an_edge_from_a_turn_far_back_in_training_as_in_a_check(
    read, analyse, models
):
    texts = ["When does the ferry leave?", "The ferry leaves at 9 am."]
    texts += [t for n in ("tea", "rain", "maps") for t in (f"And {n}?", f"Ask at the {n} desk.")]
    texts += ["Remind me of the time.", "The ferry leaves at 4 pm."]
    messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
    analysis = analyse(texts[-1], history=messages[:-1])
    readings = read_signals(analysis, ["history", "uncertainty", "relevance", "arithmetic"])
    nodes, window = build_window(analysis, readings, by_judge(analysis, readings["history"]))
    edges = {(nodes[i].turn.text, nodes[j].turn.text): one for i, j, one in window.edges}
    assert edges[texts[1], texts[-1]]["denied"] > 0.5
    assert not edges[texts[-3], texts[-2]]["read"]
    (trained,) = read_prefixes(read({"messages": messages})[0], models)[-1].windows
    assert (trained.nodes, trained.edges) == (window.nodes, window.edges)


def test_tool_result_is_a_node_of_its_own_kind(read, models):
    messages = [
        {"role": "user", "content": "Is the parcel sent?"},
        {"role": "tool", "content": '{"parcel": "P-7", "status": "queued"}'},
        {"role": "assistant", "content": "The parcel is queued."},
    ]
    (window,) = read_prefixes(read({"messages": messages})[0], models)[0].windows
    assert [node["is_tool"] for node in window.nodes] == [False, True, False]
    assert (1, 2) in [edge[:2] for edge in window.edges]


def test_odds_are_lowered_until_one_real_reply_in_200_is_flagged():
    layout = for_traffic(load_served(), np.array([0.9, 0.7995, *[0.1] * 198])).layout
    assert layout.rarity == pytest.approx(0.25, abs=1e-3)
    lowered = layout.in_traffic(np.array([0.2, 0.6, 0.2, 0, 0, 0]))
    assert lowered == pytest.approx([0.5, 0.375, 0.125, 0, 0, 0], abs=1e-3)
    assert for_traffic(load_served(), np.full(200, 0.1)).layout.rarity == 1


def test_network_of_format_version_1_gives_what_it_gave():
    old = Detector(dialogue=VERSION_1)
    report = old.check("Dali painted it in 1931. Dali lived in Spain.", prompt="Who painted it?")
    assert report.calibrated and report.signals["dialogue"] == pytest.approx(0.768, abs=0.03)
