"""What a GPU would go through, on the CPU: to the back ends, "cpu:0" is some other device."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from pytest import approx
from tiny_models import JOBS, numbers, save_model

from halu_guard.models import devices, embedder, nli, proxy
from halu_guard.models.devices import pick_device, probed, using


def test_mps_is_not_picked_unasked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert pick_device(None) == "cpu"


def test_mps_takes_one_thread_at_a_time_and_other_devices_any_number():
    def enter(device):
        with using(device):
            return device

    with ThreadPoolExecutor(2) as pool:
        with using("mps"), using("cuda"):
            waiting = pool.submit(enter, "mps:0")
            assert pool.submit(enter, "cuda").result(30) == "cuda"
            assert not waiting.done()
        assert waiting.result(30) == "mps:0"


@pytest.mark.parametrize("job", JOBS)
def test_every_layer_is_built_and_run_under_the_devices_lock(tmp_path, monkeypatch, job):
    model, lock, held = save_model(job, tmp_path), threading.RLock(), []
    for module in devices, nli, embedder, proxy:
        monkeypatch.setattr(module, "using", lambda device: lock)
    hooks = torch.nn.modules.module
    with (
        hooks.register_module_forward_pre_hook(lambda *_: held.append(lock._is_owned())),
        hooks.register_module_module_registration_hook(lambda *_: held.append(lock._is_owned())),
    ):
        numbers(job, model)
    assert held and all(held)


def missing_kernel():
    raise RuntimeError("not implemented for 'Half'")


@pytest.mark.parametrize(
    ("in_half", "kept"),
    [
        (lambda: 0.51, torch.float16),
        (lambda: 0.7, torch.float32),
        (lambda: np.nan, torch.float32),
        (missing_kernel, torch.float32),
    ],
)
def test_half_precision_is_kept_only_if_it_answers_as_float32_does(caplog, in_half, kept):
    def probe(model):
        return np.array([0.5 if model[1] == torch.float32 else in_half()])

    assert probed("m", lambda *model: model, probe, "cuda", torch.float16) == ("cuda", kept)
    assert ("uses float32" in caplog.text) == (kept == torch.float32)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("overflows", [True, False])
def test_model_that_overflows_on_a_gpu_runs_in_float32(
    tmp_path, monkeypatch, caplog, job, overflows
):
    def overflow(module, inputs, output):
        is_half = isinstance(output, torch.Tensor) and output.dtype == torch.bfloat16
        return output * torch.inf if overflows and is_half else None

    model = save_model(job, tmp_path)
    exact = numbers(job, model)
    for module in nli, embedder, proxy:
        monkeypatch.setattr(module, "pick_dtype", lambda *_: torch.bfloat16)
    with torch.nn.modules.module.register_module_forward_hook(overflow):
        assert numbers(job, model, device="cpu:0", precision="auto") == approx(exact, abs=0.05)
    # An NLI model of this architecture is never run in half precision.
    assert ("uses float32" in caplog.text) == (overflows and job != "nli")
