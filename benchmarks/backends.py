"""Time the NLI models under each way of running them on a CPU, and see how far each strays.

pip install onnx onnxruntime openvino
python benchmarks/backends.py DATA/ragtruth/train.jsonl.gz
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from halu_guard.lab.rows import read_rows
from halu_guard.models.deberta import Deberta
from halu_guard.settings import BASE_NLI, SMALL_NLI
from halu_guard.text.claims import find_claims

PAIRS = 12

Run = Callable[[list[list[int]]], np.ndarray]


def one_by_one(run: Callable[[np.ndarray], np.ndarray]) -> Run:
    return lambda texts: np.concatenate([run(np.array([text])) for text in texts])


def backends(model: torch.nn.Module, folder: Path) -> Iterator[tuple[str, Run]]:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    # On import, OpenVINO's conversion tools report usage; without them the runtime sends nothing.
    sys.modules["openvino.tools.ovc"] = None
    import openvino

    yield "transformers, fp32", one_by_one(lambda ids: model(torch.tensor(ids)).logits.numpy())
    plain, small = folder / "fp32.onnx", folder / "int8.onnx"
    shapes = {"input_names": ["ids"], "dynamic_axes": {"ids": {1: "tokens"}}}
    torch.onnx.export(model, (torch.ones(1, 200, dtype=torch.long),), plain, dynamo=False, **shapes)
    quantize_dynamic(plain, small, op_types_to_quantize=["MatMul"], per_channel=True)
    threads = onnxruntime.SessionOptions()
    threads.intra_op_num_threads = torch.get_num_threads()
    for name, path in (("fp32", plain), ("int8", small)):
        session = onnxruntime.InferenceSession(path, threads)
        yield (
            f"ONNX Runtime, {name}",
            one_by_one(lambda ids, s=session: s.run(None, {"ids": ids})[0]),
        )
    for name in ("f32", "bf16"):
        hints = {"INFERENCE_PRECISION_HINT": name, "INFERENCE_NUM_THREADS": torch.get_num_threads()}
        compiled = openvino.Core().compile_model(plain, "CPU", hints)
        yield f"OpenVINO, {name}", one_by_one(lambda ids, c=compiled: c(ids)[0].copy())
    for name, dtype in (("fp32", torch.float32), ("bf16", torch.bfloat16)):
        ours = Deberta(model, dtype)
        yield f"halu-guard, {name}", lambda texts, ours=ours: ours(texts)[0].numpy()


@torch.no_grad()
def main() -> None:
    exchanges = [row.exchange for row in read_rows(Path(sys.argv[1]))[::100]]
    pairs = [
        (one.sources[0].text[:520], claim.statement)
        for one in exchanges
        for claim in find_claims(one.response)[:1]
    ][: 2 * PAIRS]
    for name in (SMALL_NLI, BASE_NLI):
        model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32)
        texts = AutoTokenizer.from_pretrained(name)(*map(list, zip(*pairs, strict=True)))[
            "input_ids"
        ]
        print(f"\n| {name} | ms per pair | Largest error in a logit |\n|---|---|---|")
        exact = None
        with tempfile.TemporaryDirectory() as folder:
            for backend, run in backends(model, Path(folder)):
                run(texts[:PAIRS:4])
                start = time.perf_counter()
                logits = run(texts[PAIRS:])
                milliseconds = 1000 * (time.perf_counter() - start) / PAIRS
                exact = logits if exact is None else exact
                print(
                    f"| {backend} | {milliseconds:.0f} | {abs(logits - exact).max():.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
