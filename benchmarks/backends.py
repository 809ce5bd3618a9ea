"""The first judge's model under each runtime and number format: its time, and what it gets wrong.

pip install onnx onnxruntime openvino
python benchmarks/backends.py DATA/ragtruth/train.jsonl.gz --claims 300

Half of the claims are hallucinated. The model has no adapter, and the runtimes take turns on
batches of six claims, as a reply would bring them. The other runtimes get one claim at a time,
which spares them padding.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from transformers import AutoModelForSequenceClassification

from halu_guard.models.bundle import Models
from halu_guard.models.nli import Classifier
from halu_guard.models.precision import pick_dtype
from halu_guard.schema.settings import SMALL_NLI, Settings
from halu_guard.training.examples import label_claims
from halu_guard.training.lessons import lessons, sample
from halu_guard.training.recipe import TrainingSet, subset
from halu_guard.training.rows import read_rows

Run = Callable[[list[list[int]]], np.ndarray]

BATCH = 6


def each(run: Callable[[np.ndarray], np.ndarray]) -> Run:
    return lambda texts: np.concatenate([run(np.array([ids])) for ids in texts])


def runtimes(folder: Path) -> dict[str, Run]:
    # Both send usage statistics unless they are told not to; OpenVINO's converter does on import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino.tools.ovc"] = None
    import onnxruntime
    import openvino
    from onnxruntime.quantization import quantize_dynamic

    onnxruntime.disable_telemetry_events()
    stock = AutoModelForSequenceClassification.from_pretrained(SMALL_NLI, dtype=torch.float32)
    found = {"transformers, fp32": each(lambda ids: stock(torch.tensor(ids)).logits.numpy())}
    formats = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.int8}
    if pick_dtype("auto", "cpu") != torch.bfloat16:
        del formats["bf16"]
    for name, dtype in formats.items():
        own = Classifier(SMALL_NLI, "cpu", dtype).deberta
        found[f"halu-guard, {name}"] = lambda texts, own=own: own(texts).numpy()
    files = {name: str(folder / f"{name}.onnx") for name in ("fp32", "int8")}
    example, axes = (torch.arange(5, 45)[None],), {"ids": {1: "length"}}
    torch.onnx.export(
        stock, example, files["fp32"], input_names=["ids"], dynamic_axes=axes, dynamo=False
    )
    quantize_dynamic(files["fp32"], files["int8"], ["MatMul"], per_channel=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    for name, file in files.items():
        session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        found[f"ONNX Runtime, {name}"] = each(lambda ids, s=session: s.run(None, {"ids": ids})[0])
    for name, hint in (("fp32", "f32"), ("bf16", "bf16")):
        if name not in formats:
            continue
        config = {
            "INFERENCE_PRECISION_HINT": hint,
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        }
        model = openvino.Core().compile_model(files["fp32"], "CPU", config)
        found[f"OpenVINO, {name}"] = each(lambda ids, model=model: model(ids)[0])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--claims", type=int, default=300)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    rows = subset([row for row in read_rows(options.file) if row.split == "test"], options.claims)
    models = Models(Settings(cache=options.cache), "cpu")
    every = list(lessons(label_claims(TrainingSet("", rows)), models))
    chosen = [
        one
        for label in (True, False)
        for one in sample(every, is_clean=label, most=options.claims // 2)
    ]
    classifier = Classifier(SMALL_NLI, "cpu", torch.float32)
    texts = classifier.encode([one.pair for one in chosen])["input_ids"]
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        runs = runtimes(Path(folder))
        seconds, logits = dict.fromkeys(runs, 0.0), {name: [] for name in runs}
        for run in runs.values():
            run(texts[:1])
        for start in range(0, len(texts), BATCH):
            for name, run in runs.items():
                before = time.perf_counter()
                logits[name].extend(run(texts[start : start + BATCH]))
                seconds[name] += time.perf_counter() - before
    exact = np.array(logits["transformers, fp32"])
    print(f"{len(texts)} claims, {torch.get_num_threads()} thread(s).\n")
    print("| | ms per claim | AUROC | Largest error of a logit |\n|---|---|---|---|")
    for name in runs:
        entailed = torch.tensor(np.array(logits[name])).log_softmax(-1)[:, classifier.order[0]]
        auroc = roc_auc_score([one.is_clean for one in chosen], entailed)
        error = np.abs(logits[name] - exact).max()
        print(f"| {name} | {1000 * seconds[name] / len(texts):.0f} | {auroc:.3f} | {error:.2f} |")


if __name__ == "__main__":
    main()
