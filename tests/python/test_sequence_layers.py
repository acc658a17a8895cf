"""Recurrent, attention and embedding modules. Their operators are in the sample table."""

import pytest
from comparison import assert_close

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.nn.utils import rnn

KINDS = [(nn.LSTM, nn.LSTMCell), (nn.GRU, nn.GRUCell), (nn.RNN, nn.RNNCell)]


def listed(state):
    return list(state) if isinstance(state, tuple) else [state]


@pytest.mark.parametrize(("kind", "cell_kind"), KINDS)
def test_a_layer_is_its_cell_in_a_loop(kind, cell_kind):
    layer, cell, x = kind(3, 20), cell_kind(3, 20), torch.randn(6, 3)
    cell.load_state_dict({k.removesuffix("_l0"): v for k, v in layer.state_dict().items()})
    states = [None]
    for row in x:
        states.append(cell(row, states[-1]))
    expected = torch.stack([listed(state)[0] for state in states[1:]])
    output, final = layer(x)
    assert_close(output, expected)
    assert_close(torch.cat(listed(final)), torch.stack(listed(states[-1])))
    output.relu_().sum().backward()  # The result is the caller's to overwrite.
    expected.relu().sum().backward()
    for own, other in zip(layer.parameters(), cell.parameters(), strict=True):
        assert_close(own.grad, other.grad)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_packed_sequences_run_as_they_would_alone(kind):
    layer = kind(3, 4, num_layers=2, bidirectional=True, batch_first=True)
    sequences = [torch.randn(length, 3) for length in (2, 5, 1, 5)]
    start = [torch.randn(4, 4, 4) for _ in range(1 + (kind is nn.LSTM))]

    def state(parts):
        return tuple(parts) if kind is nn.LSTM else parts[0]

    output, final = layer(rnn.pack_sequence(sequences, enforce_sorted=False), state(start))
    for index, own in enumerate(rnn.unpack_sequence(output)):
        alone, last = layer(sequences[index], state([part[:, index] for part in start]))
        assert_close(own, alone)
        assert_close(torch.cat(listed(final))[:, index], torch.cat(listed(last)))


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize(("hidden", "batch"), [(5, 1), (67, 37), (530, 9)])
def test_the_fused_lstm_matches_float64(hidden, batch):
    layer, lengths = nn.LSTM(3, hidden, bidirectional=True), torch.randint(1, 5, (batch,))
    inputs, results = [torch.randn(4, batch, 3), *torch.randn(2, 2, batch, hidden)], []
    for dtype in (torch.float32, torch.float64):
        x, *state = leaves = [t.to(dtype, copy=True).requires_grad_() for t in inputs]
        output, final = layer.to(dtype)(rnn.pack_padded_sequence(x, lengths, False, False), state)
        total = sum(t.sin().sum() for t in (output.data, *final))
        grads = torch.autograd.grad(total, [*leaves, *layer.parameters()])
        results.append([output.data, *final, *grads])
    for actual, expected in zip(*results, strict=True):
        assert_close(actual, expected, 1e-4)


def test_recurrent_parameters_have_their_names_and_shapes():
    layer = nn.LSTM(3, 5, 2, bias=False, bidirectional=True, proj_size=2)
    shapes = {name: list(p.shape) for name, p in layer.named_parameters()}
    assert list(shapes)[:4] == [
        "weight_ih_l0",
        "weight_hh_l0",
        "weight_hr_l0",
        "weight_ih_l0_reverse",
    ]
    assert [shapes[f"weight_{kind}_l1"] for kind in ("ih", "hh", "hr")] == [
        [20, 4],
        [20, 2],
        [2, 5],
    ]
    assert repr(layer) == "LSTM(3, 5, proj_size=2, num_layers=2, bias=False, bidirectional=True)"
    with pytest.raises(ValueError, match="proj_size"):
        nn.GRU(3, 5, proj_size=2)
    with pytest.raises(RuntimeError, match="needs 3 input features"):
        layer(torch.zeros(2, 1, 4))


def test_a_recurrent_layer_sees_its_updated_weights():
    layer, x = nn.GRU(8, 64), torch.randn(4, 24, 8)
    layer(x)
    with torch.no_grad():
        layer.weight_hh_l0.mul_(2)
    actual = layer(x)[0]
    assert_close(actual, layer.double()(x.double())[0])


def test_dropout_lies_between_recurrent_layers():
    layer, x = nn.RNN(3, 4, 2, dropout=1.0), torch.randn(5, 2, 3)
    assert_close(layer(x)[0], layer(-x)[0])
    assert not torch.allclose(layer.eval()(x)[0], layer(-x)[0])


def test_packing_and_padding():
    a, b = torch.tensor([1, 2]), torch.tensor([3, 4, 5])
    assert rnn.pad_sequence([a, b], True, 9, "left").tolist() == [[9, 1, 2], [3, 4, 5]]
    packed = rnn.pack_sequence([a, b], enforce_sorted=False)
    assert [part.tolist() for part in packed] == [[3, 1, 4, 2, 5], [2, 2, 1], [1, 0], [1, 0]]
    padded, lengths = rnn.pad_packed_sequence(packed.double(), True, -1, 4)
    assert (padded.tolist(), lengths.tolist()) == ([[1, 2, -1, -1], [3, 4, 5, -1]], [2, 3])
    for wrong, message in [([2, 3], "never increase"), ([4, 1], "between"), ([1], "one value")]:
        with pytest.raises(RuntimeError, match=message):
            rnn.pack_padded_sequence(torch.zeros(3, 2), wrong)


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize(
    ("queries", "keys", "is_causal"),
    [(300, 70, False), (150, 170, True), (170, 65, True), (1, 1, True)],
)
def test_fused_attention_matches_float64(queries, keys, is_causal):
    inputs = [
        torch.randn(2, n, 3, e).transpose(1, 2) for n, e in ((queries, 9), (keys, 9), (keys, 5))
    ]
    mask, upstream = torch.rand(2, 1, queries, keys) > 0.3, torch.randn(2, 3, queries, 5)
    mask[0, 0, -1] = False
    results = []
    for dtype, again in [(torch.float64, True), (torch.float32, False), (torch.float32, True)]:
        leaves = [t.to(dtype, copy=True).requires_grad_() for t in inputs]
        output = F.scaled_dot_product_attention(*leaves, mask, is_causal=is_causal)
        grads = torch.autograd.grad(output, leaves, upstream.to(dtype), create_graph=again)
        seconds = torch.autograd.grad(grads[0].square().sum(), leaves) if again else ()
        results.append([output, *grads, *seconds])
    for result in results[1:]:
        for actual, expected in zip(result, results[0], strict=False):
            assert_close(actual, expected, 1e-4)


def test_a_nan_query_spoils_only_its_own_row():
    query, other = torch.randn(4, 8), torch.randn(40, 8)
    query[2, 0] = torch.nan
    output = F.scaled_dot_product_attention(query, other, other)
    assert output.isnan().all(1).tolist() == output.isnan().any(1).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("need_weights", [True, False])
def test_multihead_attention_is_attention_for_each_head(need_weights):
    layer = nn.MultiheadAttention(6, 2, kdim=3, vdim=4, add_bias_kv=True, add_zero_attn=True)
    nn.init.normal_(layer.in_proj_bias)
    query, key, value = torch.randn(5, 2, 6), torch.randn(4, 2, 3), torch.randn(4, 2, 4)
    padding, mask = torch.tensor([[False] * 4, [False, False, False, True]]), torch.randn(5, 4)
    output, weights = layer(query, key, value, padding, need_weights, mask)

    projections = layer.q_proj_weight, layer.k_proj_weight, layer.v_proj_weight
    q, k, v = map(
        F.linear, (query[:, 1], key[:3, 1], value[:3, 1]), projections, layer.in_proj_bias.chunk(3)
    )
    k, v = (
        torch.cat([t, b[0], torch.zeros(1, 6)]) for t, b in ((k, layer.bias_k), (v, layer.bias_v))
    )
    heads = slice(0, 3), slice(3, 6)
    each = [(q[:, h] @ k[:, h].T / 3**0.5 + F.pad(mask[:, :3], (0, 2))).softmax(1) for h in heads]
    assert_close(
        output[:, 1], layer.out_proj(torch.cat([each[0] @ v[:, :3], each[1] @ v[:, 3:]], 1))
    )
    if need_weights:
        assert_close(weights[1][:, [0, 1, 2, 4, 5]], sum(each) / 2)


@pytest.mark.parametrize("norm_first", [True, False])
def test_a_transformer_sees_neither_padding_nor_the_future(norm_first):
    model = nn.Transformer(8, 2, 2, 2, 16, batch_first=True, norm_first=norm_first).eval()
    source, target = torch.randn(2, 5, 8), torch.randn(2, 4, 8)
    padding, causal = (torch.arange(5) >= 3).expand(2, 5), model.generate_square_subsequent_mask(4)
    masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
    output = model(source, target, tgt_mask=causal, **masks)
    assert_close(output, model(source, target, tgt_mask=causal, tgt_is_causal=True, **masks))
    assert_close(output[1, :2], model(source[1, :3], target[1, :2], tgt_mask=causal[:2, :2]))
    assert "decoder.layers.1.multihead_attn.out_proj.bias" in model.state_dict()


def test_embedding_options_shape_the_gradient():
    layer = nn.Embedding(4, 2, padding_idx=-1, scale_grad_by_freq=True)
    output = layer(torch.tensor([[0, 0], [2, 3]]))
    output.backward(torch.arange(8.0).view(2, 2, 2))
    assert output[1, 1].tolist() == [0, 0]
    assert layer.weight.grad.tolist() == [[1, 2], [0, 0], [4, 5], [0, 0]]
    with pytest.raises(NotImplementedError, match="sparse=False"):
        nn.Embedding(4, 2, sparse=True)(torch.tensor([0]))


def test_max_norm_shortens_only_the_long_rows_that_are_used():
    table = torch.tensor([[3.0, 4], [0.3, 0.4], [6, 8]])
    layer = nn.Embedding.from_pretrained(table, max_norm=1.0)
    layer(torch.tensor([0, 1, 0]))
    assert not layer.weight.requires_grad
    assert_close(table, [[0.6, 0.8], [0.3, 0.4], [6, 8]])


@pytest.mark.usefixtures("each_instruction_set")
def test_a_bag_is_a_mean_of_embeddings():
    bag, indices = nn.EmbeddingBag(500, 150), torch.randint(500, (300, 4))
    upstream = torch.randn(300, 150)
    results = [bag(indices), bag.weight[indices].mean(1), F.embedding(indices, bag.weight).mean(1)]
    grads = [torch.autograd.grad(result, bag.weight, upstream)[0] for result in results]
    for result, grad in zip(results, grads, strict=True):
        assert_close(result, results[1])
        assert_close(grad, grads[1])


@pytest.mark.parametrize(("mode", "expected"), [("sum", 7), ("mean", 3.5), ("max", 4)])
def test_the_last_offset_ends_the_last_bag(mode, expected):
    table, bounds = torch.arange(1.0, 7).view(6, 1).requires_grad_(), torch.tensor([0, 2, 4])
    bags = F.embedding_bag(torch.arange(6), table, bounds, mode=mode, include_last_offset=True)
    bags.sum().backward()
    assert bags[1].item() == expected
    assert not table.grad[4:].any()
