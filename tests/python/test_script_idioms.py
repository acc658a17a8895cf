"""What programs that were written for TorchScript rely on."""

import contextlib
import copy
import math
from typing import Any

import pytest
from scripting import assert_same, check, define

import rushlight as torch
from rushlight import Tensor, jit, nn
from rushlight.jit.annotations import BroadcastingList2

X = torch.arange(6.0).view(2, 3) - 2


def test_a_comprehension_has_a_scope_of_its_own():
    def f(n: int):
        k = 10

        def outer():
            return k

        late = [lambda: i + k for i in range(3)]  # noqa: B023
        i, k = 7, k + n
        return [outer() + k for k in range(n)], any(outer() == k for k in (1, 2)), late[0](), i

    check(f, (3,), (-9,))


def test_a_call_that_sets_an_attribute_ends_its_narrowing():
    class Lazy(nn.Module):
        cache: Tensor | None

        def __init__(self):
            super().__init__()
            self.cache = None

        def fill(self, x):
            self.cache = x * 2

        def forward(self, x):
            if self.cache is None:
                self.fill(x)
                assert self.cache is not None
            return self.cache + x

    class Streaming(Lazy):
        def forward(self, x):
            self.cache = None
            for row in x:
                self.fill(row if self.cache is None else row + self.cache)
            return self.cache

    check(Lazy(), (X,), (-X,))
    check(Streaming(), (X,))


def test_a_child_gets_numbers_as_they_are_given():
    class Child(nn.Module):
        def forward(self, value: float, count=1):
            return torch.full((1,), value), count

    class Parent(nn.Module):
        def __init__(self):
            super().__init__()
            self.child = Child()

        def forward(self, n: int):
            return self.child(n), self.child(0.5, True)

    check(Parent(), (2,))


def test_a_container_that_is_annotated_with_any_takes_anything():
    def f(x):
        items: list[Any] = [1]
        items.append("a")
        entries: dict[str, Any] = {"a": 1}
        entries["b"] = x
        tensors: list = [x]
        return items, entries, torch.cat(tensors)

    check(f, (X,))


def test_items_and_tensors_serve_as_numbers():
    def scaled(x, factor: float):
        return x * factor

    def f(counts) -> tuple[int, list[int], list[int | None], float, Tensor]:
        found: list[int] = []
        for count in counts:
            found.append(count.item())
        blanks: list[int | None] = [None] * counts[0].item()
        blanks[0] = 1
        return counts[1].item(), found, blanks, math.sqrt(counts[0]), scaled(counts, counts[0])

    scripted = check(f, (torch.tensor([3, 1]),))
    with pytest.raises(TypeError, match="an int"):
        scripted(torch.tensor([3.0, 1.5]))


def test_shapes_serve_as_lists_of_ints():
    def areas(sizes: list[list[int]], scale: BroadcastingList2[int]):
        return [size[0] * size[1] * scale for size in sizes]

    def f(maps: list[Tensor]):
        sizes = [one.shape[-2:] for one in maps]
        return areas(sizes, 2)

    check(f, ([X, X.t()[:1]],))


def test_a_shape_reads_as_in_eager_mode():
    check(lambda x: (f"{x.shape} {x.size()[1:]} {x.stride()}", str(x.shape)), (X,))


def test_seeds_layouts_and_initialisers():
    def f(x, seed: int):
        torch.manual_seed(seed)
        like = torch.rand(x.shape, dtype=x.dtype, layout=x.layout, device=x.device)
        torch.manual_seed(seed)
        return like, nn.init.xavier_uniform_(torch.empty(2, 3, layout=torch.strided))

    check(f, (X, 3), (X, -1))


def test_unlike_tuples_in_an_attribute_are_unpacked_by_position():
    class Policies(nn.Module):
        def __init__(self):
            super().__init__()
            self.policies = [("a", 0.5, None), ("b", 0.25, 3)]

        def forward(self, index: int):
            name, chance, _ = self.policies[index]
            return name.upper(), chance * 2

    check(Policies(), (0,), (1,))


def test_texts_are_partitioned_and_split_by_keyword():
    def f(text: str, mark: str):
        return text.partition(mark), text.rpartition(mark), text.split(sep=mark, maxsplit=1)

    check(f, ("a:b:c", ":"), ("a", "::"), ("a", ""))


def test_autocast_holds_in_its_block_alone():
    @torch.autocast("cpu")
    def square(x):
        return x @ x.t()

    def f(x, leaves: bool):
        before = x @ x.t()
        with torch.autocast(x.device.type, dtype=torch.float16):
            half = x @ x.t()
            assert not leaves
            with torch.cpu.amp.autocast(enabled=False):
                full = x @ x.t()
            was_on = torch.is_autocast_enabled("cpu")
        return before + 1, half + 1, full + 1, square(x), was_on

    scripted = check(f, (X, False), (X, True))
    assert "with torch.autocast(" in scripted.code
    assert not torch.is_autocast_enabled("cpu")


def test_gradients_are_taken_in_a_script():
    def f(x):
        x = x.detach().requires_grad_()
        first, second = x * 2, x * 2
        (slope,) = torch.autograd.grad([(first * second).sum()], [first], create_graph=True)
        assert slope is not None
        (slope * slope).sum().backward()
        gradient = x.grad
        assert gradient is not None
        before = gradient.sum()
        (x * x).sum().backward()
        (x * x).sum().backward()
        return slope, before - gradient.sum()

    check(f, (X,))


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.level, self.child = 1, nn.ReLU()

    @property
    def factor(self) -> int:
        return self.level * 2

    @factor.setter
    def factor(self, factor: int):
        self.level = factor // 2

    def forward(self, x):
        self.factor += 2
        return self.child(x) * self.factor


def test_properties_work_in_and_on_a_scripted_module():
    scripted = check(Scaled(), (X,), (X,))
    assert scripted.factor == 6
    twin = copy.deepcopy(scripted)
    twin.factor = 0
    assert_same(twin(X), X.relu() * 2)
    assert scripted.factor == 6


def test_a_hook_on_a_scripted_module_runs_or_is_refused():
    scripted = jit.script(nn.Sequential(nn.ReLU()))
    with pytest.raises(RuntimeError, match="before scripting"):
        scripted[0].register_forward_hook(print)
    scripted.register_forward_hook(lambda module, args, output: output + 1)
    assert_same(scripted(X), X.relu() + 1)
    assert_same(jit.script(nn.Sequential(scripted))(X), X.relu() + 1)


def test_example_inputs_give_types():
    def f(x, factor, sizes=None):
        return x * factor, sizes

    scripted = jit.script(f, example_inputs=[(X, 1, [1]), (X, X)])
    assert scripted.schema.startswith("f(x: Tensor, factor: int | Tensor, sizes: list[int] | None")
    with pytest.warns(FutureWarning, match="optimize"), jit.optimized_execution(False):
        assert_same(jit.script(f, optimize=True)(X, X), (X * X, None))


def test_the_code_of_loops_is_plain():
    def f(x, n: int):
        for _ in range(n):
            x = x + 1
        while x.sum() < 10:
            x = x * 2
        return {"x": x}

    code = jit.script(f).code
    assert all(text in code for text in ("in range(n):", "while True:", "{'x': "))
    assert code.count("break") == 1
    compile(code, "<code>", "exec")


def test_a_shape_that_is_passed_as_a_list_equals_other_shapes():
    def fit(x, size: list[int]):
        return x if x.shape[-2:] == size else x.new_zeros(size)

    def f(x):
        return fit(x, x.shape), fit(x, x.t().shape)

    check(f, (X,))


def test_a_shape_that_is_changed_is_a_list():
    def f(x):
        sizes, parts = x.size(), x.chunk(2)
        sizes[0] = -1
        sizes.append(1)
        parts[0] = parts[1]
        return torch.cat(parts).view(sizes)

    assert_same(jit.script(f)(X), X[[1, 1], :, None])


WORDS = {f"w{i}": i for i in range(100)}
SHORT = {word for word in WORDS if len(word) == 2} | set("abcdefghij")


def test_large_constant_tables_are_searched():
    def f(words: list[str]):
        return [WORDS.get(word, -1) + 100 * (word in SHORT) for word in words]

    check(f, (["w3", "w77", "a", ""],))


def test_joined_lists_are_new():
    def f(first: list[int], second: list[int]):
        both = first + second
        both.append(9)
        spread = [*first, *first]
        spread[0] = 8
        return both, spread, first, second, first + [0.5]  # noqa: RUF005

    check(f, ([1, 2], [3]))


def test_a_long_function_keeps_the_variables_that_it_still_needs():
    lines = ["def f(x, k: int):", "first = [k]", "seen = 0", "def peek(): return seen"]
    lines += [f"v{i} = x + {i}\n if k == {i}: x = v{i // 2}" for i in range(300)]
    lines += ["seen = 3", "return x, first, peek()"]
    check(define("\n ".join(lines)), (X, 0), (X, 211))


def test_a_profiled_block_runs():
    def f(x):
        with torch.profiler.record_function("block"), contextlib.nullcontext():
            return x.clone().detach_().to(torch.promote_types(x.dtype, torch.float64))

    check(f, (X,))
