#include "rushlight/cpu/index.h"

#include <atomic>
#include <numeric>

#include "rushlight/base/integer.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/cpu/copy.h"
#include "rushlight/cpu/scalar_math.h"
#include "rushlight/cpu/wide_loops.h"

namespace rushlight::cpu {
namespace {

/// Calls `move(value, indexed element)` over a tile whose operands are values, origins, positions.
/// It stops, and returns false, at the first position that `is_valid` refuses.
template <class T, class Move, class IsValid>
bool move_tile(const Tile& tile, int64_t stride, const Move& move, const IsValid is_valid) {
  const Plane values = tile.planes[0], origins = tile.planes[1], positions = tile.planes[2];
  const int64_t columns = tile.columns;
  const bool along_rows = values.column_stride == sizeof(T) && origins.column_stride == 0 &&
                          positions.column_stride == sizeof(int64_t) && stride == 1;
  for (int64_t row = 0; row < tile.rows; ++row) {
    if (along_rows) {
      T* const own = &values.element<T>(row, 0);
      T* const origin = &origins.element<T>(row, 0);
      const int64_t* const places = &positions.element<int64_t>(row, 0);
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) {
        if (!is_valid(places[i])) return false;
        move(own[i], origin[places[i]]);
      }
      continue;
    }
    for (int64_t i = 0; i < columns; ++i) {
      const int64_t place = positions.element<int64_t>(row, i);
      if (!is_valid(place)) return false;
      move(values.element<T>(row, i), (&origins.element<T>(row, i))[stride * place]);
    }
  }
  return true;
}

/// Whether each row of a tile has one position, and is dense on both sides.
bool has_dense_rows(const Tile& tile) {
  const int64_t size = element_size(tile.planes[0].dtype);
  return tile.planes[2].column_stride == 0 && tile.planes[0].column_stride == size &&
         tile.planes[1].column_stride == size;
}

/// As `move_tile`, for such rows, whose positions have been checked.
template <class T, class Move>
void move_dense_rows(const Tile& tile, int64_t stride, const Move& move) {
  const Plane values = tile.planes[0], origins = tile.planes[1], positions = tile.planes[2];
  run_widely([=, rows = tile.rows, columns = tile.columns] {
    for (int64_t row = 0; row < rows; ++row) {
      T* const own = &values.element<T>(row, 0);
      T* const other = &origins.element<T>(row, 0) + stride * positions.element<int64_t>(row, 0);
#pragma GCC ivdep
      for (int64_t i = 0; i < columns; ++i) move(own[i], other[i]);
    }
  });
}

/// Whether each row of a tile has one position, and is long enough to repay a call.
bool has_long_rows(const Tile& tile) {
  return tile.planes[2].column_stride == 0 && tile.columns >= 64;
}

/// Copies such rows to their places, or from them.
void copy_rows(const Tile& tile, int64_t stride, bool scatters) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    const Plane own = tile.planes[0].at(row, 0);
    Plane indexed = tile.planes[1].at(row, 0);
    indexed.data += stride * tile.planes[2].element<int64_t>(row, 0) * element_size(own.dtype);
    copy_plane(scatters ? indexed : own, scatters ? own : indexed, 1, tile.columns);
  }
}

/// Runs `body` over tiles of values, origins and positions, in the order of the indices wherever
/// two of them may meet.
void scatter_tiles(const IndexedElements& target, const Tensor& values,
                   FunctionRef<void(const Tile&)> body) {
  const Reader reader(values), positions(target.positions);
  const Writer origins(target.origins);
  // Different indices of a dimension along which the origins move never meet, so threads share one.
  const IntArray sizes = target.origins.sizes(), strides = target.origins.strides();
  const bool is_apart = target.origins.numel() > 2 * kElementsPerTask && target.are_apart;
  const int64_t shared = is_apart ? std::ranges::max_element(strides) - strides.begin() : 0;
  const int64_t count = is_apart && strides[shared] > 0 ? sizes[shared] : 1;
  const auto run_part = [&](int64_t begin, int64_t end, FunctionRef<void(const Tile&)> visit) {
    Shape part = to_shape(sizes);
    if (count > 1) part[shared] = end - begin;
    StridedLoop loop(part);
    const auto add = [&](const std::byte* data, const Tensor& tensor) {
      const int64_t own = shared - (std::ssize(sizes) - tensor.dim());
      const bool moves = count > 1 && own >= 0 && tensor.sizes()[own] > 1;
      loop.add(data + (moves ? begin * tensor.strides()[own] * tensor.element_size() : 0), tensor);
    };
    add(reader.data(), values);
    add(origins.data(), target.origins);
    add(positions.data(), target.positions);
    loop.run_in_order(visit);
  };
  const bool moves_rows = count >= 64 && shared + 1 == std::ssize(sizes) && strides[shared] == 1 &&
                          target.positions.numel() > 0 && target.positions.dim() > 0 &&
                          (target.positions.size(-1) == 1 || target.positions.stride(-1) == 0);
  if (moves_rows && target.size >= 16 * int64_t{thread_count()}) {
    // Threads that own whole rows find them in the cache where other operators leave them.
    return parallel_for(target.size, target.size / thread_count(), [&](int64_t begin, int64_t end) {
      run_part(0, count, [&](const Tile& tile) {
        Tile one{.rows = 1, .columns = tile.columns};
        for (int64_t row = 0; row < tile.rows; ++row) {
          const int64_t position = tile.planes[2].element<int64_t>(row, 0);
          if (position < begin || position >= end) continue;
          for (size_t i = 0; i < 3; ++i) one.planes[i] = tile.planes[i].at(row, 0);
          body(one);
        }
      });
    });
  }
  const int64_t grain =
      std::max(grain_for(target.origins.numel() / count),
               strides.empty() || strides[shared] > 1 ? 1 : ceil_div(count, thread_count()));
  parallel_for(count, grain, [&](int64_t begin, int64_t end) { run_part(begin, end, body); });
}

/// Positions are checked as they are used, and so read once.
bool gather_tile(const Tile& tile, int64_t stride, uint64_t size) {
  const auto is_valid = [size](int64_t place) { return static_cast<uint64_t>(place) < size; };
  const bool moves_rows = has_long_rows(tile) || has_dense_rows(tile);
  for (int64_t row = 0; moves_rows && row < tile.rows; ++row) {
    if (!is_valid(tile.planes[2].element<int64_t>(row, 0))) return false;
  }
  bool holds = true;
  visit_element_size(tile.planes[0].dtype, [&]<class T>(T) {
    const auto move = [](T& value, const T& element) { value = element; };
    if (has_long_rows(tile)) return copy_rows(tile, stride, false);
    if (moves_rows) return move_dense_rows<T>(tile, stride, move);
    holds = move_tile<T>(tile, stride, move, is_valid);
  });
  return holds;
}

}  // namespace

bool all_below(const Tensor& positions, int64_t size) {
  const Reader reader(positions);
  std::atomic<bool> holds = true;
  parallel_for(positions.numel(), kElementsPerTask, [&](int64_t begin, int64_t end) {
    const auto* values = reader.data<uint64_t>();
    run_widely([=, &holds] {
      uint64_t signs = 0;
#pragma GCC unroll 4
      for (int64_t i = begin; i < end; ++i) signs |= values[i] | (size - 1 - values[i]);
      if (signs >> 63 != 0) holds = false;
    });
  });
  return holds;
}

void gather(const Tensor& result, const IndexedElements& source) {
  try_gather(result, source, INT64_MAX);
}

bool try_gather(const Tensor& result, const IndexedElements& source, int64_t size) {
  const Reader origins(source.origins), positions(source.positions);
  const Writer writer(result, Writer::kOverwrite);
  StridedLoop loop(result.sizes());
  loop.add(writer.data(), result);
  loop.add(origins.data(), source.origins);
  loop.add(positions.data(), source.positions);
  std::atomic<bool> holds = true;
  loop.run([&](const Tile& tile) {
    if (!gather_tile(tile, source.stride, size)) holds = false;
  });
  return holds;
}

void scatter(const IndexedElements& target, const Tensor& values,
             std::optional<Reduction> reduction) {
  const auto run = [&]<class T>(T, const auto& move) {
    scatter_tiles(target, values, [&](const Tile& tile) {
      if (!reduction && has_long_rows(tile)) return copy_rows(tile, target.stride, true);
      if constexpr (std::is_arithmetic_v<T>) {
        if (has_dense_rows(tile)) return move_dense_rows<T>(tile, target.stride, move);
      }
      move_tile<T>(tile, target.stride, move, [](int64_t) { return true; });
    });
  };
  if (reduction == Reduction::Sum) {
    visit_dtype(values.dtype(), [&]<class T>(T) {
      run(T(), [](const T& value, T& element) { element = static_cast<T>(element + value); });
    });
  } else if (reduction) {
    const auto combine = [&]<class T>(T) {
      if (reduction == Reduction::Product)
        return run(T(), [](const T& value, T& element) { element *= value; });
      // In this form an extreme is one instruction, and no branch that depends on the order.
      const auto keep = [&](const auto beats) {
        run(T(), [=](const T& value, T& element) {
          const T old = element, winner = beats(old, value) ? old : value;
          if (!scalar::isnan(old)) element = winner;
        });
      };
      reduction == Reduction::Maximum ? keep(std::greater()) : keep(std::less());
    };
    values.is_floating() ? visit_float(values.dtype(), combine) : combine(int64_t());
  } else {
    visit_element_size(values.dtype(), [&]<class T>(T) {
      run(T(), [](const T& value, T& element) { element = value; });
    });
  }
}

Tensor nonzero(const Tensor& mask) {
  const Reader reader(mask);
  const auto* flags = reader.data<uint8_t>();
  const int64_t size = mask.numel(), rank = mask.dim(), blocks = ceil_div(size, kElementsPerTask);
  Shape starts(blocks + 1);  // Of each block's rows in the result.
  parallel_tasks(blocks, [&](int64_t block) {
    uint16_t count = 0;
    const int64_t end = std::min(size, (block + 1) * kElementsPerTask);
    for (int64_t i = block * kElementsPerTask; i < end; ++i) count += flags[i] != 0 ? 1 : 0;
    starts[block + 1] = count;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Tensor result = Tensor::allocate({starts.back(), rank}, DType::Int64);
  if (result.numel() == 0) return result;
  const Writer writer(result);
  const IntArray sizes = mask.sizes();
  parallel_tasks(blocks, [&](int64_t block) {
    int64_t* target = writer.data<int64_t>() + starts[block] * rank;
    const int64_t* const end = writer.data<int64_t>() + starts[block + 1] * rank;
    const int64_t columns = sizes.back(), step = rank;
    int64_t row = block * kElementsPerTask / columns, column = block * kElementsPerTask % columns;
    for (; target < end && row * columns < size; ++row, column = 0) {
      int64_t* const first = target;
      const uint8_t* line = flags + row * columns;
      // Writing every index and keeping the true ones avoids a branch that cannot be predicted.
      for (; column < columns && target < end; ++column) {
        target[step - 1] = column;
        target += -int64_t{line[column] != 0} & step;
      }
      for (int64_t d = step - 2, rest = row; d >= 0; rest /= sizes[d--]) {
        const int64_t index = rest % sizes[d];
        for (int64_t* place = first; place < target; place += step) place[d] = index;
      }
    }
  });
  return result;
}

}  // namespace rushlight::cpu
