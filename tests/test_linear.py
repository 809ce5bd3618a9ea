"""Linear layers in each number format, against torch's own."""

import pytest
import torch
from torch import nn

from halu_guard.models import linear
from halu_guard.models.linear import has_int8, joined

needs_int8 = pytest.mark.skipif(not has_int8(), reason="int8 needs an x86 processor")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def error(found, exact):
    return ((found - exact).norm() / exact.norm()).item()


@pytest.mark.parametrize(("dtype", "allowed"), [(torch.float32, 1e-5), (torch.int8, 0.03)])
@pytest.mark.parametrize("bias", [True, False])
def test_joined_layers_give_their_outputs_side_by_side(dtype, allowed, bias):
    layers, x = [nn.Linear(128, width, bias=bias) for width in (5, 40)], torch.randn(2, 9, 128)
    exact = nn.functional.gelu(torch.cat([layer(x) for layer in layers], -1))
    assert error(joined(layers, dtype, gelu=True)(x), exact) < allowed


@needs_int8
def test_rotation_spares_small_channels_beside_a_huge_one(monkeypatch):
    layer, x = nn.Linear(128, 32), torch.randn(20, 128)
    x[:, 7] = 100 * torch.randn(20)
    layer.weight[:, 7] /= 20
    rotated = error(joined([layer], torch.int8)(x), layer(x))
    monkeypatch.setattr(linear, "_ROTATION", torch.eye(64))
    assert rotated < 0.6 * error(joined([layer], torch.int8)(x), layer(x))


@needs_int8
def test_int8_gives_a_token_the_same_numbers_in_any_batch():
    layer, x = joined([nn.Linear(64, 8)], torch.int8), torch.randn(3, 64)
    batch = torch.cat([x, 1000 * torch.randn(5, 64), torch.zeros(1, 64)])
    assert torch.allclose(layer(batch)[:3], layer(x), atol=1e-6)
    assert layer(batch).isfinite().all()


def test_a_width_that_int8_cannot_take_stays_exact():
    layer, x = nn.Linear(48, 8), torch.randn(3, 48)
    assert error(joined([layer], torch.int8)(x), layer(x)) < 1e-5


@needs_int8
def test_gradient_passes_int8_layers_as_it_does_exact_ones():
    layer, down, up = nn.Linear(128, 64), torch.randn(128, 4) / 10, torch.randn(4, 64) / 10
    x, target, gradients = torch.randn(9, 128), torch.randn(9, 64), []
    for dtype in (torch.int8, torch.float32):
        with torch.enable_grad():
            given = [one.clone().requires_grad_() for one in (down, up, x)]
            output = joined([layer], dtype, packs=False, gelu=True).beside(*given)
            gradients.append(torch.autograd.grad((output * target).sum(), given))
    assert all(0 < error(*pair) < 0.05 for pair in zip(*gradients, strict=True))
