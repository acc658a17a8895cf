#include "rushlight/cpu/reduce.h"

#include <numeric>

#include "rushlight/base/integer.h"
#include "rushlight/base/scratch.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/cpu/copy.h"
#include "rushlight/cpu/scalar_math.h"
#include "rushlight/cpu/wide_loops.h"

namespace rushlight::cpu {
namespace {

constexpr int64_t kShortRun = 8;

/// As ReduceKernels::reduce, for anything but a product. Narrow totals fill a vector best.
void reduce_bytes(Reduction reduction, const uint8_t* source, int64_t rows, int64_t stride,
                  int64_t columns, int64_t* target) {
  if (reduction == Reduction::Sum && stride == 1) {
    *target = 0;
    for (constexpr int64_t kRun = 1 << 20; rows > 0; rows -= kRun, source += kRun)
      *target += std::accumulate(source, source + std::min(rows, kRun), uint32_t{0});
    return;
  }
  const auto fold = [&]<class Narrow>(Narrow identity, int64_t most_rows, const auto combine) {
    std::fill_n(target, columns, identity);
    for (int64_t first = 0; first < rows; first += most_rows) {
      const int64_t last = std::min(rows, first + most_rows);
      Narrow totals[kMostReducedColumns], total = identity;
      std::fill_n(totals, columns, identity);
      if (stride == 1) {
        for (int64_t row = first; row < last; ++row) total = combine(total, Narrow{source[row]});
        totals[0] = total;
      } else {
        for (int64_t row = first; row < last; ++row) {
          const uint8_t* line = source + row * stride;
          for (int64_t i = 0; i < columns; ++i) totals[i] = combine(totals[i], Narrow{line[i]});
        }
      }
      for (int64_t i = 0; i < columns; ++i) target[i] = combine(target[i], int64_t{totals[i]});
    }
  };
  if (reduction == Reduction::Sum) return fold(uint16_t{0}, 256, std::plus());
  if (reduction == Reduction::Maximum)
    return fold(uint8_t{0}, rows, [](auto a, auto b) { return a > b ? a : b; });
  fold(uint8_t{255}, rows, [](auto a, auto b) { return a < b ? a : b; });
}

template <class T>
void multiply_integers(const T* source, int64_t rows, int64_t stride, int64_t columns,
                       int64_t* __restrict target) {
  std::fill_n(target, columns, 1);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i) target[i] *= source[row * stride + i];
  }
}

/// As ReduceKernels::reduce, for any type.
template <class T>
void reduce_block(Reduction reduction, Terms terms, const T* source, int64_t rows, int64_t stride,
                  int64_t columns, Total<T>* __restrict target) {
  // Long, narrow blocks are first folded as wider rows, which fill vectors, and whose steps do not
  // wait on each other. The kernels see to a single run themselves.
  constexpr int64_t kFold = 16, kNarrow = 8;
  if (stride == columns && columns > 1 && columns < kNarrow && rows >= 4 * kFold) {
    Total<T> partial[(kFold + 1) * kNarrow];
    const int64_t wide = kFold * columns, rest = rows % kFold;
    reduce_block(reduction, terms, source, rows / kFold, wide, wide, partial);
    if (rest > 0)
      reduce_block(reduction, terms, source + (rows - rest) * stride, rest, stride, columns,
                   partial + wide);
    return reduce_block(reduction, Terms::Values, partial, kFold + (rest > 0 ? 1 : 0), stride,
                        columns, target);
  }
  if constexpr (std::is_integral_v<T>) {
    if (reduction == Reduction::Product)
      return multiply_integers(source, rows, stride, columns, target);
  }
  if constexpr (std::is_same_v<T, uint8_t>) {
    run_widely([=] { reduce_bytes(reduction, source, rows, stride, columns, target); });
  } else {
    reduce_kernels<T>().reduce(reduction, terms, source, rows, stride, columns, target);
  }
}

/// [count, length] to [count], for runs such as the coordinates of points, each of which is too
/// short for a call to a kernel. Blocks of them are turned into columns.
template <class T>
void reduce_short_runs(Reduction reduction, Terms terms, const T* source, int64_t count,
                       int64_t length, Total<T>* target) {
  constexpr int64_t kBlock = 256, kSize = sizeof(T);
  parallel_for(count, grain_for(2 * length), [&](int64_t begin, int64_t end) {
    T turned[kShortRun * kBlock];
    for (int64_t first = begin; first < end; first += kBlock) {
      const int64_t runs = std::min(kBlock, end - first);
      auto* bytes = reinterpret_cast<std::byte*>(const_cast<T*>(source + first * length));
      copy_plane({reinterpret_cast<std::byte*>(turned), kBlock * kSize, kSize, kDTypeOf<T>},
                 {bytes, kSize, length * kSize, kDTypeOf<T>}, length, runs);
      reduce_block(reduction, terms, turned, length, kBlock, runs, target + first);
    }
  });
}

/// [outer, length, inner] to [outer, inner].
template <class T>
void reduce_middle(Reduction reduction, Terms terms, const T* source, int64_t outer, int64_t length,
                   int64_t inner, Total<T>* target) {
  if (inner == 1 && length <= kShortRun && outer > kShortRun)
    return reduce_short_runs(reduction, terms, source, outer, length, target);
  const int64_t columns = std::min(inner, kMostReducedColumns);
  const int64_t blocks = ceil_div(inner, columns);
  // With too few results to share out, the reduced dimension is split too.
  const int64_t wanted_parts = std::min(ceil_div(4 * int64_t{thread_count()}, outer * blocks),
                                        length * columns / (2 * kElementsPerTask));
  const int64_t rows = ceil_div(length, std::max<int64_t>(wanted_parts, 1));
  const int64_t parts = ceil_div(length, rows);
  const Scratch<Total<T>> partial(parts > 1 ? outer * parts * inner : 0);
  Total<T>* results = parts > 1 ? partial.data() : target;
  parallel_for(outer * parts * blocks, grain_for(rows * columns), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t slab = blocks == 1 ? task : task / blocks,
                    column = (task - slab * blocks) * columns;
      const int64_t item = parts == 1 ? slab : slab / parts, row = (slab - item * parts) * rows;
      reduce_block(reduction, terms, source + (item * length + row) * inner + column,
                   std::min(rows, length - row), inner, std::min(columns, inner - column),
                   results + slab * inner + column);
    }
  });
  for (int64_t item = 0; parts > 1 && item < outer; ++item) {
    reduce_block(reduction, Terms::Values, results + item * parts * inner, parts, inner, inner,
                 target + item * inner);
  }
}

template <class T>
void arg_reduce_middle(bool largest, const T* source, int64_t outer, int64_t length, int64_t inner,
                       int64_t* target) {
  parallel_for(outer * inner, grain_for(length), [&](int64_t begin, int64_t end) {
    const auto find_extreme = reduce_kernels<T>().find_extreme;
    while (begin < end && length * inner > kShortRun && length <= INT32_MAX) {
      const int64_t item = begin / inner, column = begin - item * inner;
      const int64_t columns = std::min(end - begin, inner - column);
      find_extreme(largest, source + item * length * inner + column, length, inner, columns,
                   target + begin);
      begin += columns;
    }
    for (int64_t i = begin; i < end; ++i) {
      const T* run = source + i / inner * length * inner + i % inner;
      T best = run[0];
      target[i] = 0;
      for (int64_t k = 1; k < length && !scalar::isnan(best); ++k) {
        const T value = run[k * inner];
        if (largest ? value <= best : value >= best) continue;
        best = value;
        target[i] = k;
      }
    }
  });
}

}  // namespace

ReductionPass::ReductionPass(const Tensor& input, uint64_t dims) : sizes(to_shape(input.sizes())) {
  const Shape order = innermost_first(input.strides());
  struct Run {
    uint64_t dims = 0;
    int64_t inner = 1, length = 1;
  } longest, current;
  for (const int64_t d : order) {
    if (input.sizes()[d] == 1) continue;
    if ((dims >> d & 1) != 0) {
      current.dims |= uint64_t{1} << d;
      current.length *= input.sizes()[d];
      if (current.length > longest.length) longest = current;
    } else {
      current = {0, current.inner * current.length * input.sizes()[d], 1};
    }
  }
  for (int64_t d = 0; d < input.dim(); ++d) {
    if ((longest.dims >> d & 1) != 0) sizes[d] = 1;
    is_last &= sizes[d] == 1 || (dims >> d & 1) == 0;
  }
  strides = strides_in_order(sizes, order);
  length = longest.length;
  inner = length == 1 ? input.numel() : longest.inner;
  outer = input.numel() / (length * inner);
}

Tensor reduce(Reduction reduction, const Tensor& input, uint64_t dims, Terms terms) {
  const ReductionPass pass(input, dims);
  Tensor result = Tensor::allocate(pass.sizes, pass.strides,
                                   input.is_floating() ? DType::Float64 : DType::Int64);
  const auto run = [&]<class T>(T) {
    reduce_middle(reduction, terms, Reader(input).data<T>(), pass.outer, pass.length, pass.inner,
                  Writer(result).data<Total<T>>());
  };
  if (input.is_floating()) {
    visit_float(input.dtype(), run);
  } else {
    input.dtype() == DType::Int64 ? run(int64_t()) : run(uint8_t());
  }
  return pass.is_last ? result : reduce(reduction, result, dims);
}

Tensor arg_reduce(Reduction reduction, const Tensor& input) {
  Tensor result = Tensor::allocate({input.size(0), input.size(2)}, DType::Int64);
  const auto run = [&]<class T>(T) {
    arg_reduce_middle(reduction == Reduction::Maximum, Reader(input).data<T>(), input.size(0),
                      input.size(1), input.size(2), Writer(result).data<int64_t>());
  };
  input.is_floating() ? visit_float(input.dtype(), run) : run(int64_t());
  return result;
}

}  // namespace rushlight::cpu
