"""The Python layer with its tensors on a GPU."""

import io

import pytest
from on_both import agree, assert_same

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.utils.checkpoint import checkpoint
from rushlight.vision import ops

OTHER_OPTIMISERS = ["Adadelta", "Adagrad", "Adamax", "NAdam", "RAdam", "RMSprop"]


def small_network():
    return nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Dropout(0.2), nn.Linear(6, 3))


@pytest.mark.parametrize("name", ["SGD", "AdamW", *OTHER_OPTIMISERS])
def test_training_goes_as_on_the_cpu(name):
    def train(x, y):
        torch.manual_seed(1)
        model = small_network().to(x.device)
        torch.manual_seed(2)  # So that both devices drop the same elements.
        optimizer = getattr(torch.optim, name)(model.parameters(), lr=0.01)
        for _ in range(3):
            optimizer.zero_grad()
            F.cross_entropy(checkpoint(model, x), y).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            optimizer.load_state_dict(optimizer.state_dict())
        return list(model.parameters())

    agree(train, torch.randn(8, 4), torch.randint(0, 3, (8,)), slack=5)


def test_mixed_precision():
    model, scaler = small_network().cuda(), torch.cuda.amp.GradScaler(init_scale=256)
    optimizer, before = torch.optim.SGD(model.parameters(), 0.1), model[0].weight.clone()
    with torch.cuda.amp.autocast():
        scores = model(torch.randn(8, 4, device="cuda"))
        loss = F.cross_entropy(scores, torch.ones(8, dtype=torch.long, device="cuda"))
    assert (scores.dtype, loss.dtype) == (torch.float16, torch.float32)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    assert 0 < (model[0].weight - before).abs().max() < 1


def test_checkpoints_keep_the_device():
    state, file = small_network().cuda().state_dict(), io.BytesIO()
    torch.save(state, file)
    on_gpu, on_cpu = (
        torch.load(io.BytesIO(file.getvalue()), map_location=where) for where in (None, "cpu")
    )
    assert_same([state, on_gpu], [on_cpu, on_cpu])
    assert not on_cpu["0.weight"].is_cuda


def test_boxes_are_suppressed_and_pooled_on_the_gpu():
    corners, scores, features = torch.rand(12, 2) * 4, torch.rand(12), torch.randn(1, 2, 6, 6)
    results = []
    for device in ("cpu", "cuda"):
        boxes, own = torch.cat([corners, corners + 3], 1).to(device), scores.to(device)
        kept = boxes[ops.batched_nms(boxes, own, (own > 0.5).long(), 0.3)]
        results.append(ops.roi_align(features.to(device), [kept], 2).cpu())
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("count", [0, 1, 700])
def test_suppression_keeps_the_boxes_that_the_cpu_keeps(count, dtype):
    corners, sizes = torch.randint(30, (count, 2)), torch.randint(12, (count, 2))
    boxes, scores = torch.cat([corners, corners + sizes], 1).to(dtype), torch.rand(count)
    agree(ops.nms, boxes, scores, 0.3)
    agree(ops.batched_nms, boxes, scores, torch.randint(3, (count,)), 0.3)
