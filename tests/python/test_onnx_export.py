"""`onnx.export`: its arguments, its files, its refusals, and whole networks."""

import io
import re
import resource

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_exports import (
    OPSETS,
    assert_runs_as,
    assert_same,
    check,
    export,
    operators_in,
    run_eager,
    run_onnxruntime,
)

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.vision import models, ops

EVERY_OPSET = range(7, 24)
IMAGES = torch.arange(2 * 3 * 8 * 8.0).view(2, 3, 8, 8).sin()


def with_statistics(net):
    for module in net.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(0.5, 1.5)
    return net.eval()


def small_net():
    layers = [nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2)]
    return with_statistics(nn.Sequential(*layers, nn.Flatten(), nn.Dropout(), nn.Linear(72, 5)))


def graph_of(*args, **options):
    return onnx.load_from_string(export(*args, **options)).graph


def shapes_of(infos):
    return {
        info.name: [d.dim_param or d.dim_value for d in info.type.tensor_type.shape.dim]
        for info in infos
    }


def test_every_opset():
    check(small_net(), (IMAGES,), (IMAGES[:1],), opsets=EVERY_OPSET, dynamic=[[0]])


@pytest.mark.parametrize("opset", [6, 24, "17"])
def test_other_opsets_are_refused(opset):
    with pytest.raises((ValueError, TypeError), match="opset"):
        export(small_net(), (IMAGES,), opset)


def test_traced_scripted_frozen_and_imported_models():
    net = small_net()
    scripted = torch.jit.script(net)
    imported = torch.onnx.load(io.BytesIO(export(net, (IMAGES,), dynamic_axes={"input": [0]})))
    optimized = torch.jit.optimize_for_inference(torch.jit.script(net))
    holder = nn.Sequential(scripted, nn.Identity())
    traced = torch.jit.trace(net, IMAGES)
    for model in (traced, scripted, torch.jit.freeze(scripted), optimized, imported, holder):
        check(model, (IMAGES,), (IMAGES[:1],), opsets=(7, 17), dynamic=[[0]])


@pytest.mark.parametrize("name", ["resnet18", "vgg11_bn", "mobilenet_v2"])
def test_networks_in_the_oldest_opsets(name, monkeypatch):
    def narrowed(layer, *sizes, build=nn.Linear.__init__):  # VGG's classifier would have 500 MB.
        build(layer, *[16 if size == 4096 else size for size in sizes])

    monkeypatch.setattr(nn.Linear, "__init__", narrowed)
    check(with_statistics(getattr(models, name)()), (torch.randn(1, 3, 64, 64),), opsets=(7, 8))


class Head(nn.Module):
    """A feature pyramid with a detector's decoding and a segmenter's upsampling."""

    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Conv2d(3, 8, 3, 2, 1), nn.ConvTranspose2d(8, 6, 3, 2, 1, 1)
        self.lateral, self.norm = nn.Conv2d(3, 8, 1), nn.GroupNorm(2, 8)

    def forward(self, x):
        coarse = F.silu(self.norm(self.down(x)))
        merged = self.lateral(x) + F.interpolate(coarse, x.shape[-2:])
        masks = F.interpolate(self.up(merged), x.shape[-2:], mode="bilinear").softmax(1)
        batch, _, height, width = merged.shape
        grid = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        boxes = merged.permute(0, 2, 3, 1).sigmoid()
        boxes[..., :2] = boxes[..., :2] * 2 + torch.stack(grid, -1)
        boxes = boxes.reshape(batch, -1, 8)
        scores, best = boxes[..., 4].topk(5)
        return masks, scores, boxes.gather(1, best[..., None].expand(-1, -1, 4))


def test_detection_and_segmentation():
    head = Head()
    check(head, (IMAGES,))
    check(head, (IMAGES,), (torch.randn(3, 3, 11, 7),), opsets=OPSETS[2:], dynamic=[[0, 2, 3]])


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(20, 16), nn.Parameter(torch.randn(1, 12, 16))
        self.layers = nn.Transformer(16, 4, 1, 1, 32, batch_first=True)

    def forward(self, source, target):
        embedded = [self.words(x) + self.places[:, : x.size(1)] for x in (source, target)]
        mask = nn.Transformer.generate_square_subsequent_mask(target.size(1))
        return self.layers(*embedded, tgt_mask=mask, src_key_padding_mask=source == 0)


def test_suppressing_boxes():
    def detect(boxes, scores):
        is_likely = scores > 0.5
        boxes, scores = boxes[is_likely], scores[is_likely]
        kinds = (scores * 1000).long() % 3
        return ops.nms(boxes, scores, 0.2), ops.batched_nms(boxes, scores, kinds, 0.2)

    def sample(count, best):
        corners = torch.rand(count, 2)
        return torch.cat([corners, corners + torch.rand(count, 2) - 0.1], 1), torch.rand(
            count
        ) * best

    inputs = sample(30, 1), sample(200, 1), sample(5, 0.4)
    data = check(detect, *inputs, opsets=(11, 17), dynamic=[[0], [0]])
    assert "NonMaxSuppression" in operators_in(data)


def test_transformer():
    def words(batch, *lengths):
        return tuple(torch.arange(batch * n).view(batch, n) % 7 for n in lengths)

    net = Translator().eval()
    check(net, words(2, 5, 4))
    axes = [{0: "batch", 1: "source"}, {0: "batch", 1: "target"}]
    check(net, words(2, 5, 4), words(3, 9, 2), words(1, 3, 7), opsets=OPSETS[2:], dynamic=axes)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
@pytest.mark.parametrize("bidirectional", [False, True])
def test_recurrent_layers(kind, bidirectional):
    net = kind(4, 6, 2, batch_first=True, bidirectional=bidirectional, bias=bidirectional)
    data = check(net, (torch.randn(2, 5, 4),), (torch.randn(1, 3, 4),), dynamic=[[0, 1]])
    assert operators_in(data).count(kind.__name__) == 2


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_packed_sequences(kind):
    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = kind(4, 6, 2, bidirectional=True)

        def forward(self, x, lengths):
            packed = nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
            output, state = self.layers(packed)
            return nn.utils.rnn.pad_packed_sequence(output), state

    inputs = [(torch.randn(5, len(n), 4), torch.tensor(n)) for n in ([2, 5, 3], [4, 1], [3])]
    check(Encoder(), *inputs, opsets=OPSETS[3:], dynamic=[{1: "batch"}, {0: "batch"}])
    check(torch.jit.script(Encoder()), *inputs, opsets=[17], dynamic=[{1: "batch"}, {0: "batch"}])


@pytest.mark.parametrize("layer", ["attention", "encoder", "lstm"])
def test_scripted_layers(layer):
    net, count = {
        "attention": (nn.MultiheadAttention(8, 2), 3),
        "encoder": (nn.TransformerEncoderLayer(8, 2, 16, activation="gelu"), 1),
        "lstm": (nn.LSTM(8, 4), 1),
    }[layer]
    inputs = [tuple(torch.randn(count, *sizes, 8).unbind()) for sizes in ((5, 2), (3, 4))]
    check(torch.jit.script(net.eval()), *inputs, opsets=(9, 17), dynamic=[[0, 1]] * count)


def test_average_pooling_that_rounds_up_and_counts_padding():
    x = torch.arange(1.0, 17).view(1, 1, 4, 4)
    for opset in EVERY_OPSET:
        (y,) = run_onnxruntime(export(nn.AvgPool2d(3, 2, 1, ceil_mode=True), (x,), opset), (x,))
        np.testing.assert_allclose(y[0, 0, -1], [4.5, 7.5, 4], rtol=1e-6)


def test_uneven_adaptive_pooling():
    check(nn.AdaptiveAvgPool2d(7), (torch.randn(1, 2, 12, 12),), opsets=EVERY_OPSET)


def test_pooling_that_depends_on_dynamic_sizes():
    def pools(x):
        rows = x.flatten(2)
        return (
            F.avg_pool2d(x, x.shape[2:]),
            F.max_pool1d(rows, rows.size(2)),
            F.max_pool2d(x, (2, x.size(3)), padding=(1, 0)),
            F.adaptive_max_pool2d(x, (3, 2), return_indices=True),
        )

    inputs = [(torch.randn(2, 3, *sizes),) for sizes in ((6, 6), (2, 9), (11, 1))]
    check(pools, *inputs, opsets=OPSETS[2:], dynamic=[[2, 3]])
    with pytest.warns(torch.jit.TracerWarning, match="assumes"):
        data = check(lambda x: F.avg_pool2d(x, x.size(3)), inputs[0], dynamic=[[2, 3]])
    with pytest.raises(Exception, match="assumption"):
        run_onnxruntime(data, inputs[2])
    with pytest.raises(RuntimeError, match="one plain window over the whole axis"):
        check(lambda x: F.avg_pool2d(x, x.size(3) // 2), inputs[0], dynamic=[[2, 3]])


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("last", [False, True])
def test_bags_of_embeddings(mode, last):
    bags = nn.EmbeddingBag(9, 4, mode=mode, padding_idx=2, include_last_offset=last)
    inputs = [(torch.randint(9, (n[-1],)), torch.tensor(n)) for n in ([0, 3, 7], [0, 0, 1, 9, 20])]
    data = check(bags, *inputs, opsets=[18] if mode == "max" else [9, 16], dynamic=[[0], [0]])
    assert "MatMul" not in operators_in(data)  # Its memory would be bags times indices.


def test_bilinear_resizing_before_opset_11():
    resize = nn.Upsample(scale_factor=2, mode="bilinear", align_corners=False)
    check(resize, (IMAGES,), opsets=range(7, 12))


def test_a_refusal_names_the_operator_the_line_and_the_opset(tmp_path):
    def warp(x, grid):
        return F.grid_sample(x.erf(), grid, align_corners=False)

    inputs, path = (torch.randn(1, 2, 3, 4, 5), torch.rand(1, 2, 2, 2, 3)), tmp_path / "model.onnx"
    path.write_bytes(b"older")
    line = rf'{re.escape(__file__)}", line {warp.__code__.co_firstlineno + 1}.*F.grid_sample\(x'
    for model in (warp, torch.jit.script(warp), torch.jit.trace(warp, inputs)):
        for opset, name in [(7, "erf"), (15, "grid_sampler"), (16, "grid_sampler")]:
            with pytest.raises(
                RuntimeError, match=rf"(?s)opset {opset}: '{name}'.*{line}.* is 20\."
            ):
                torch.onnx.export(model, inputs, path, opset_version=opset)
    assert path.read_bytes() == b"older" and list(tmp_path.iterdir()) == [path]
    check(warp, inputs, opsets=(20,))


def test_what_no_opset_has_is_refused_only_if_it_is_used():
    with pytest.raises(
        torch.onnx.OnnxExporterError, match=r"(?s)'lgamma' has no equivalent.*No opset works"
    ):
        export(lambda x: x.lgamma(), (IMAGES,))
    check(lambda x: (x.lgamma(), x + torch.ones(8).lgamma())[1], (IMAGES,), opsets=(7,))


def test_old_opsets_keep_large_integers_and_infinities():
    def compare(a, b, x):
        return a < b, torch.maximum(a, b), torch.where(x.isnan() | x.isinf(), 0.0, x), x == x

    a = torch.tensor([2**24, 2**53, -(2**60)])
    check(compare, (a, a + 1, torch.tensor([np.nan, -np.inf, 2])), opsets=(7, 8))


def test_names_and_axes():
    axes = {"images": {0: "batch"}}
    graph = graph_of(
        small_net(), IMAGES, input_names=["images"], output_names=["y"], dynamic_axes=axes
    )
    assert shapes_of(graph.input) == {"images": ["batch", 3, 8, 8]}
    assert shapes_of(graph.output) == {"y": ["batch", 5]}
    graph = graph_of(
        lambda x: (x, x, x.sum()), IMAGES, dynamic_axes={"x": [-1], "output_1": {3: "w"}}
    )
    assert list(shapes_of(graph.output).values()) == [
        [2, 3, 8, "x_dynamic_axes_1"],
        [2, 3, 8, "w"],
        [],
    ]
    Dim = torch.export.Dim
    for shapes, name in (
        ({"input": {0: "batch", 1: None}}, "batch"),
        ((["batch", 3, None, None],), "batch"),
        (({0: Dim("batch", min=1, max=64), 2: Dim.STATIC},), "batch"),
        (({0: 2 * Dim("pairs")},), "2*pairs"),
        (({0: Dim.DYNAMIC},), "input_0"),
    ):
        graph = graph_of(small_net(), IMAGES, dynamic_shapes=shapes)
        assert shapes_of(graph.input) == {"input": [name, 3, 8, 8]}


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"input_names": ["a", "b"]}, ValueError),
        ({"output_names": ["a", "b"]}, ValueError),
        ({"input_names": ["a"], "output_names": ["a"]}, ValueError),
        ({"input_names": "a"}, TypeError),
        ({"dynamic_axes": {"unknown": [0]}}, ValueError),
        ({"dynamic_axes": {"input": [4]}}, ValueError),
        ({"dynamic_axes": {"input": {0: 1}}}, TypeError),
        ({"dynamic_shapes": {"unknown": {0: "batch"}}}, ValueError),
        ({"external_data": True}, ValueError),
        ({"custom_opsets": {"mine": 1}}, NotImplementedError),
        ({"operator_export_type": torch.onnx.OperatorExportTypes.ONNX_ATEN}, NotImplementedError),
        ({"training": True}, TypeError),
        ({"unknown": 1}, TypeError),
    ],
)
def test_bad_arguments(options, error):
    with pytest.raises(error):
        export(small_net(), (IMAGES,), **options)


def test_nested_arguments_and_keywords():
    def mix(pair, scale, named, shift=None, bias=None):
        return {"sum": pair[0] * scale + pair[1] + named["a"], "rest": [None, bias - 1]}

    a, b, c, d = torch.randn(4, 3).unbind()
    expected = [(a * 2 + b + c).numpy(), (d - 1).numpy()]
    args = ([a, b], 2, {"a": c})
    for data in (export(mix, args, kwargs={"bias": d}), export(mix, (*args, {"bias": d}))):
        assert list(shapes_of(onnx.load_from_string(data).graph.input)) == [
            "pair_0", "pair_1", "named_a", "bias",
        ]  # fmt: skip
        assert_same(run_onnxruntime(data, (a, b, c, d)), expected)


def test_weights():
    net = small_net()
    state = {name: x for name, x in net.state_dict().items() if x.is_floating_point()}
    assert "BatchNormalization" not in operators_in(export(net, IMAGES))
    graph = graph_of(net, IMAGES, do_constant_folding=False)
    assert [tensor.name for tensor in graph.initializer] == list(state)
    for tensor in graph.initializer:
        assert np.array_equal(onnx.numpy_helper.to_array(tensor), state[tensor.name].numpy())

    data = export(net, IMAGES, export_params=False)
    graph = onnx.load_from_string(data).graph
    assert not graph.initializer and list(shapes_of(graph.input)) == ["input", *state]
    assert_same(run_onnxruntime(data, (IMAGES, *state.values())), run_eager(net, (IMAGES,)))

    for opset, keeps, version in [(17, True, 8), (8, None, 3), (8, False, 4), (17, None, 8)]:
        model = onnx.load_from_string(export(net, IMAGES, opset, keep_initializers_as_inputs=keeps))
        assert model.ir_version == version
        assert ("6.weight" in shapes_of(model.graph.input)) == bool(keeps or version == 3)


def test_shared_weights_are_stored_once():
    layer = nn.Linear(8, 8)
    assert len(graph_of(nn.Sequential(layer, nn.Tanh(), layer), IMAGES).initializer) == 2


def test_a_shared_convolution_is_folded_with_each_of_its_norms():
    conv, first, second = nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3), nn.BatchNorm2d(3, affine=False)
    net = with_statistics(nn.Sequential(conv, first, second, conv, second, conv, first, conv))
    check(net, (IMAGES,), opsets=(7, 17))


def test_the_model_and_its_inputs_are_left_as_they_were():
    class Stateful(nn.Module):
        def __init__(self):
            super().__init__()
            self.net, self.calls = small_net().train(), torch.zeros(())
            self.net[0].eval()

        def forward(self, x):
            seen.append(torch.onnx.is_in_onnx_export())
            self.calls += 1
            return self.net(x.mul_(2)) * self.calls

    model, x, seen = Stateful(), IMAGES.clone(), []
    state = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    data = export(model, x)
    training = export(model, x, training=torch.onnx.TrainingMode.TRAINING)
    assert seen == [True, True] and not torch.onnx.is_in_onnx_export()
    assert "Dropout" in operators_in(training) and "Dropout" not in operators_in(data)
    assert [model.training, model.net[0].training, model.net[1].training] == [True, False, True]
    assert torch.equal(x, IMAGES) and model.calls == 0
    torch.testing.assert_close(model.state_dict(), state)
    expected = run_eager(model.eval(), (x,))
    assert_same(run_onnxruntime(data, (x,)), expected)


def test_batch_statistics_in_training_mode():
    norm = nn.BatchNorm2d(3)
    assert_runs_as(export(norm, IMAGES, training=torch.onnx.TrainingMode.PRESERVE), norm, (IMAGES,))


def test_the_program_that_is_returned(tmp_path, capsys):
    net = small_net()
    program = torch.onnx.export(net, (IMAGES,), verify=True, verbose=True)
    assert "= Conv(input, 0.weight" in capsys.readouterr().out
    expected = run_eager(net, (IMAGES,))
    net[6].weight.data.zero_()
    assert_same([y.numpy() for y in program(IMAGES)], expected)
    program.save(tmp_path / "model.onnx")
    assert onnx.load(tmp_path / "model.onnx") == program.model_proto
    assert program.model_proto.opset_import[0].version == 20


def test_external_data(tmp_path):
    net, path = nn.Sequential(nn.Linear(8, 600), nn.Linear(600, 500)), tmp_path / "model.onnx"
    torch.onnx.export(net, (IMAGES,), path, external_data=True)
    assert {file.name for file in tmp_path.iterdir()} == {"model.onnx", "model.onnx.data"}
    assert path.stat().st_size < 2000
    onnx.checker.check_model(path, full_check=True)
    expected = run_eager(net, (IMAGES,))
    assert_same(onnxruntime.InferenceSession(path).run(None, {"input": IMAGES.numpy()}), expected)
    assert_same(run_eager(torch.onnx.load(path), (IMAGES,)), expected)


def test_a_model_never_meets_the_external_data_of_another(tmp_path):
    path, data = tmp_path / "model.onnx", tmp_path / "model.onnx.data"
    first, second, large = (nn.Linear(8, width) for width in (600, 700, 50_000))

    def holds(net):
        assert_same(run_eager(torch.onnx.load(path), (IMAGES,)), run_eager(net, (IMAGES,)))

    for net in (first, second):
        torch.onnx.export(net, (IMAGES,), path, external_data=True)
        holds(net)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            torch.onnx.export(large, (IMAGES,), path, external_data=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    holds(second)
    assert set(tmp_path.iterdir()) == {path, data} and data.stat().st_nlink == 1
    # A folder in the data's place stops the export after the model's first move.
    data.unlink()
    data.mkdir()
    with pytest.raises(IsADirectoryError):
        torch.onnx.export(first, (IMAGES,), path, external_data=True)
    holds(first)


def test_over_2_gb_needs_a_path():
    table = torch.ones(1, 1).expand(2**19, 2**10)
    with pytest.raises(RuntimeError, match="over 2 GB it needs external data"):
        torch.onnx.export(lambda row: table[row], (torch.tensor(0),), io.BytesIO(), dynamo=False)


def test_a_path_that_cannot_be_written(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        torch.onnx.export(small_net(), (IMAGES,), tmp_path / "missing" / "model.onnx")


def test_exports_are_reproducible():
    net = Head()
    assert export(net, IMAGES, dynamic_axes={"x": [0, 2]}) == export(
        net, IMAGES, dynamic_axes={"x": [0, 2]}
    )
