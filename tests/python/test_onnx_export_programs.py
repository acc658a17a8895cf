"""Control flow, writes and dynamic sizes in exported models."""

import pytest
from onnx_exports import (
    OPSETS,
    assert_runs_as,
    check,
    export,
    operators_in,
    run_importer,
    run_onnxruntime,
)

import rushlight as torch
from rushlight import Tensor, nn
from rushlight.nn import functional as F

FROM_11, FROM_13 = OPSETS[3:], OPSETS[4:]


def each(*functions):
    return pytest.mark.parametrize("function", functions, ids=lambda function: function.__name__)


def both_signs(*shape):
    return [(torch.rand(shape) + 0.1,), (-torch.rand(shape) - 0.1,)]


def write_to_slices(x):
    y = x.clone()
    y[1] = 0
    y[:, 1:3] += x[:, :2]
    y[..., -1].mul_(2)
    y[0, 2] = x[1, 1]
    return y


def write_through_a_chain(x):
    y = x * 2
    row, whole = y[2], y.view(-1)
    y.t()[1:3].unsqueeze(0).sigmoid_()
    whole[:5].zero_()
    return y, row, whole


def write_with_steps(x):
    y = torch.zeros_like(x)
    y[:, 0::2] = x[:, :2].sin()
    y[:, 1::2] = x[:, 2:].cos()
    y.diagonal().add_(1)
    return y


def write_to_parts(x):
    y = x + 1
    first, second = y.chunk(2, 1)
    first.copy_(second * 3)
    for row in y.unbind(0):
        row -= row.mean()
    return y, second


def write_to_a_copy(x):
    y = x + 1
    y.t().reshape(-1).zero_()
    y.t().contiguous().zero_()
    y.contiguous().add_(1)
    y.to(torch.float32).mul_(2)
    y.detach().sub_(5)
    return y


def write_to_the_input(x):
    before = x * 1
    x.relu_()
    torch.mul(x, 2, out=before[:])
    return x, before


def write_by_index(x):
    y = x.clone()
    y[y > 0.5] = -1.0
    y[[0, 2]] = x[:2] * 3
    y[[0, 1], [3, 1]] = 7.0
    return y, x[:, [3, -1, 0]], x[[0, 2], None, 1:]


def reshape_in_place(x):
    y = x + 1
    row = y[0]
    y.t_()
    y.unsqueeze_(0)
    y[0, 1] = 5.0
    return y, row


WRITES = (write_to_slices, write_through_a_chain, write_with_steps, write_to_parts)
WRITES += (write_to_a_copy, write_to_the_input, write_by_index, reshape_in_place)


@each(*WRITES)
def test_writes(function):
    inputs = [(torch.randn(3, 4),) for _ in range(2)]
    check(function, *inputs)
    check(torch.jit.script(function), *inputs, opsets=(9, 17))


@each(*(function for function in WRITES if function is not write_to_parts))
def test_writes_with_a_dynamic_axis(function):
    check(function, (torch.randn(3, 4),), (torch.randn(6, 4),), opsets=OPSETS[2:], dynamic=[[0]])


def test_writes_to_slices_need_no_scatter():
    operators = operators_in(export(write_to_slices, (torch.randn(3, 4),)))
    assert not [name for name in operators if "Scatter" in name]


def branch(x):
    if x.sum() > 0:
        y, scale = x.exp(), 2
    else:
        y, scale = x - 1, 3
    return y * scale


def branch_with_writes(x):
    y = x.clone()
    row = y[0]
    if x.sum() > 0:
        y[0, 1:] = 9.0
    elif x.min() < -100:
        row.zero_()
    return y, row


def early_return(x):
    if bool(x.mean() > 0):
        return x * 2, x[0]
    y = x.abs()
    return y + 1, y[1]


def write_after_a_branch(x):
    y = x + 1
    if x.sum() > 0:
        y = y * 2
    y += 1
    return y


def branch_on_containers(x):
    parts, named = [x, x + 1], {"a": x}
    if x.sum() > 0:
        parts[1] = x * 5
        named["a"] = -x
    return parts, named


@each(branch, branch_with_writes, early_return, write_after_a_branch, branch_on_containers)
def test_branches(function):
    scripted = torch.jit.script(function)
    assert "If" in operators_in(check(scripted, *both_signs(3, 4)))
    check(scripted, *reversed(both_signs(3, 4)), opsets=(13,))


def counted_loop(x):
    total = torch.zeros(4)
    for i in range(x.size(0)):
        total = total * 0.5 + x[i] * i
    return total


def while_loop(x):
    steps = 0
    while x.abs().sum() < 100:
        x = x * 2
        steps += 1
    return x, steps


def loop_with_exits(x):
    y = x.clone()
    for i in range(50):
        if i % 2 == 1:
            continue
        if y.abs().max() > 20:
            break
        y *= 1.5
    return y


def loop_that_returns(x):
    for i in range(x.size(0)):
        if x[i].sum() > 0:
            return x[i] * 2
    return x.sum(0)


def nested_loops(x):
    y = torch.zeros_like(x)
    for i in range(x.size(0)):
        for j in range(i + 1):
            y[i] += x[j]
    return y


def rotation(x):
    a, b, c = x, x + 1, x + 2
    for _ in range(x.size(0)):
        a, b, c = b, c, a * 2
    return a, b, c


def growing_tensor(x):
    y = x[:1]
    for i in range(1, x.size(0)):
        y = torch.cat([y, y[-1:] + x[i]])
    return y + x


def growing_list(x):
    state, states = torch.zeros(4), []
    for row in x.unbind(0):
        state = torch.tanh(state + row)
        states.append(state)
    return torch.stack(states, 1), states[-1], len(states)


def filtered_list(x):
    kept = [x[:1]]
    for i in range(x.size(0)):
        if x[i, 0] > 0.5:
            kept.append(x[: i + 1])
    return torch.cat(kept)


def pieces(x):
    total = x[0]
    for piece in x.split(2):
        total = total * piece.mean(0)
    return total


def rows_that_the_example_lacks(x):
    y = x.clone()
    for i in range(4, x.size(0)):
        y[i] += y[3] * x[:, 0].topk(5)[0].sum()
    return y


LOOPS = {counted_loop: OPSETS, while_loop: OPSETS, loop_with_exits: OPSETS, rotation: OPSETS}
LOOPS |= {loop_that_returns: OPSETS, nested_loops: OPSETS[2:], growing_tensor: OPSETS}
LOOPS |= {growing_list: FROM_13, filtered_list: (17, 23), pieces: FROM_11}
LOOPS |= {rows_that_the_example_lacks: FROM_11}


@each(*LOOPS)
def test_loops(function):
    scripted, inputs = torch.jit.script(function), both_signs(3, 4) + both_signs(6, 4)
    assert "Loop" in operators_in(check(scripted, *inputs, opsets=LOOPS[function], dynamic=[[0]]))
    check(scripted, *inputs[:2], opsets=LOOPS[function][:1])


def test_a_static_loop_is_unrolled_only_where_that_helps():
    x = torch.randn(3, 4)
    assert "Loop" in operators_in(export(torch.jit.script(counted_loop), (x,), 7))
    assert "Loop" not in operators_in(check(torch.jit.script(growing_list), (x,)))


def test_numbers_are_inputs_of_a_script():
    @torch.jit.script
    def power(x: Tensor, count: int, scale: float, negates: bool = False, offset: int = 4):
        for _ in range(count):
            x = x * scale
        return (-x if negates else x) + offset

    x = torch.randn(3)
    check(power, (x, 0, 0.5, True), (x, 3, 2.0, False))


def test_state_of_a_scripted_module():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.ones(4))
            self.last = torch.zeros(4)

        def forward(self, x):
            if x.sum() > 0:
                self.total += x[0]
                self.last = x[1]
            return self.total + self.last

    scripted = torch.jit.script(Counter())
    data = export(scripted, both_signs(3, 4)[0])
    assert scripted.total.tolist() == [1] * 4 and scripted.last.tolist() == [0] * 4
    for inputs in both_signs(3, 4):
        assert_runs_as(data, Counter(), inputs)


def test_forked_calls_are_made_in_place():
    def forks(x):
        return torch.jit.wait(torch.jit.fork(branch, x)) + 1

    check(torch.jit.script(forks), *both_signs(2), opsets=(17,))


def assert_fails_on(data, inputs):
    for run in (run_onnxruntime, run_importer):
        with pytest.raises(Exception, match="an assumption about the inputs does not hold"):
            run(data, inputs)


def test_an_assertion_is_checked_by_the_file():
    @torch.jit.script
    def checked(x):
        for i in range(x.size(0)):
            if x[i].sum() < 0:
                raise ValueError(f"row {i} is negative")
        assert x.size(0) < 5
        return x.sqrt()

    data = check(checked, (torch.rand(3, 2),), (torch.rand(4, 2),), dynamic=[[0]])
    assert_fails_on(data, (-torch.rand(3, 2),))
    assert_fails_on(data, (torch.rand(5, 2),))
    with pytest.raises(ValueError, match="row 0 is negative"):
        export(checked, (-torch.rand(3, 2),))


def test_assertions_of_python_code_are_checked_too():
    def checked(x):
        if (x < 0).any():
            raise ValueError("negative")
        assert x.size(0) < 5
        torch._assert(x.size(0) > 1, "too short")
        return x.sqrt()

    data = check(checked, (torch.rand(3),), (torch.rand(4),), dynamic=[[0]])
    for x in (-torch.rand(3), torch.rand(5), torch.rand(1)):
        assert_fails_on(data, (x,))


def test_a_write_to_what_may_be_another_tensor_is_refused():
    @torch.jit.script
    def ambiguous(x):
        y = x if x.sum() > 0 else x * 2
        y += 1
        return x

    with pytest.raises(RuntimeError, match="may or may not have changed"):
        export(ambiguous, (torch.ones(2),))


def test_branches_of_different_ranks_are_refused():
    @torch.jit.script
    def uneven(x):
        return x if x.sum() > 0 else x[0]

    with pytest.raises(RuntimeError, match=r"(?s)dtypes or ranks.*x\[0\].*No opset works"):
        export(uneven, (torch.ones(2, 2),))


def test_python_code_that_reads_data_is_refused():
    with pytest.raises(RuntimeError, match=r"(?s)reads a tensor's values.*if x.sum\(\) > 0"):
        export(branch, (torch.ones(2),))


def test_python_code_that_fixes_a_dynamic_axis_is_refused():
    x = torch.randn(3, 4)
    check(counted_loop, (x,), opsets=(7,))
    with pytest.raises(RuntimeError, match=r"(?s)dynamic axis 'rows' at 3.*range\(x.size\(0\)\)"):
        export(counted_loop, (x,), dynamic_axes={"x": {0: "rows"}})


def test_the_symbolic_functions_of_numbers_keep_a_size_dynamic():
    def windows(x):
        count = torch.sym_int(x.size(0) / 2.0)
        best = x.topk(torch.sym_min(5, x.size(0))).values
        return x.view(count, 2), best * torch.sym_max(torch.sym_float(count), 2)

    inputs = [(torch.randn(size),) for size in (4, 2, 12)]
    check(windows, *inputs, opsets=(11, 20), dynamic=[[0]])
    for program in torch.jit.trace(windows, inputs[0]), torch.jit.script(windows):
        for args in inputs:
            torch.testing.assert_close(program(*args), windows(*args))
    with pytest.warns(torch.jit.TracerWarning, match=r"(?s)sym_min.*min\(5"):
        check(lambda x: x[: min(5, x.size(0))], inputs[0], dynamic=[[0]])


def test_what_python_code_assumes_of_a_dynamic_axis_is_checked():
    def padded(x):
        return F.pad(x, (0, 1)) if x.size(-1) % 2 == 1 else x * 2

    with pytest.warns(torch.jit.TracerWarning, match=r"(?s)fails if.*x.size\(-1\) % 2"):
        data = check(padded, (torch.randn(3),), (torch.randn(5),), dynamic=[[0]])
    assert_fails_on(data, (torch.randn(4),))


def test_a_trace_is_exported_only_for_inputs_that_it_holds_for():
    traced = torch.jit.trace(counted_loop, torch.randn(3, 4))
    with pytest.raises(RuntimeError, match="the trace does not hold"):
        export(traced, (torch.randn(5, 4),))


def arithmetic_on_sizes(x):
    batch, channels, height, width = x.shape
    y = x.view(batch, channels // 2, 2, -1).transpose(1, 2).reshape(batch, -1, height, width)
    y = F.pad(y, (0, -width % 4, 0, (height + 1) // 2))
    return y[:, :, : height - 1] / (height * width) ** 0.5, torch.arange(width) * batch


def sizes_from_data(x):
    kept = x[x[:, 0, 0, 0] > 0]
    return kept.flatten(1).sum(1), x.new_ones(kept.size(0), 2), (x > 1).nonzero()


@each(arithmetic_on_sizes, sizes_from_data)
def test_dynamic_sizes(function):
    inputs = [(torch.randn(2, 4, 5, 6),), (torch.randn(7, 4, 8, 3),), (-torch.rand(1, 4, 2, 2),)]
    for model in (function, torch.jit.script(function)):
        check(model, *inputs, opsets=OPSETS[2:], dynamic=[[0, 2, 3]])


def test_static_sizes_leave_nothing_in_the_file():
    operators = operators_in(check(arithmetic_on_sizes, (torch.randn(2, 4, 5, 6),)))
    assert not {"Shape", "Gather", "Range", "Cast"} & set(operators)
