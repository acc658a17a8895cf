#include "rushlight/cpu/pointwise.h"

#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/cpu/copy.h"

namespace rushlight::cpu {
namespace {

static_assert(PointwiseBlock::kMaxOperands == kMaxOperands);

constexpr int64_t kBufferBytes = 8192;

/// Runs a kernel over tiles. An operand that is not contiguous along the rows, or not of the
/// kernel's type, goes through a small buffer, block by block.
struct TileRunner {
  PointwiseKernel kernel;
  DType compute, produced;
  size_t operands;

  DType wanted(size_t operand) const { return operand == 0 ? produced : compute; }

  /// Whether the kernel can keep an input that is one value along a row in a register.
  bool broadcasts() const { return is_floating(compute) && operands > 2; }

  bool is_uniform(const Tile& tile, size_t operand) const {
    const Plane& plane = tile.planes[operand];
    return plane.column_stride == 0 && operand > 0 && plane.dtype == compute && broadcasts() &&
           !is_narrow(tile);
  }

  /// Whether the rows, such as the colours of pixels, would fill so little of a vector that they
  /// are better laid end to end.
  static bool is_narrow(const Tile& tile) { return tile.columns < 4 && tile.rows > 16; }

  bool is_buffered(const Tile& tile, size_t operand) const {
    const Plane& plane = tile.planes[operand];
    if (is_narrow(tile)) {
      return plane.dtype != wanted(operand) || plane.column_stride != element_size(plane.dtype) ||
             plane.row_stride != tile.columns * plane.column_stride;
    }
    return plane.dtype != wanted(operand) ||
           (tile.columns > 1 && plane.column_stride != element_size(plane.dtype) &&
            !is_uniform(tile, operand));
  }

  void operator()(const Tile& tile) const {
    PointwiseBlock block;
    for (size_t i = 0; i < operands; ++i) {
      if (is_buffered(tile, i)) return run_buffered(tile);
      block.data[i] = reinterpret_cast<char*>(tile.planes[i].data);
      block.row_stride[i] = tile.planes[i].row_stride;
      if (is_uniform(tile, i)) block.uniform |= 1U << i;
    }
    block.rows = tile.rows;
    block.columns = tile.columns;
    kernel(block);
  }

  /// One long row is taken as many short ones, so that a constant needs only one short buffer.
  [[gnu::noinline]] void run_buffered(const Tile& tile) const {
    const int64_t width = element_size(compute) == 1 ? 1024 : 256;
    if (tile.rows > 1 || tile.columns < 2 * width) return run_in_blocks(tile);
    Tile folded{.rows = tile.columns / width, .columns = width},
        rest{.rows = 1, .columns = tile.columns % width};
    for (size_t i = 0; i < operands; ++i) {
      folded.planes[i] = tile.planes[i];
      folded.planes[i].row_stride = width * tile.planes[i].column_stride;
      rest.planes[i] = folded.planes[i].at(folded.rows, 0);
    }
    run_in_blocks(folded);
    if (rest.columns > 0) run_in_blocks(rest);
  }

  void run_in_blocks(const Tile& tile) const {
    // Long rows keep the operands that are read in place in the order of memory.
    const int64_t capacity = kBufferBytes / element_size(compute),
                  columns = std::min(tile.columns, capacity);
    const bool joins_rows = is_narrow(tile);
    int64_t rows = tile.rows;
    for (size_t i = 0; i < operands; ++i) {
      if (is_buffered(tile, i) && (i == 0 || joins_rows || tile.planes[i].row_stride != 0))
        rows = capacity / columns;
    }

    // The padding keeps the buffers out of each other's cache sets.
    alignas(kAlignment) std::byte buffers[kMaxOperands][kBufferBytes + 5 * kAlignment];
    std::array<const std::byte*, kMaxOperands> repeated{};  // The row that a buffer holds already.
    PointwiseBlock block;
    for (int64_t row = 0; row < tile.rows; row += rows) {
      for (int64_t column = 0; column < tile.columns; column += columns) {
        const int64_t height = std::min(rows, tile.rows - row),
                      width = std::min(columns, tile.columns - column);
        block.rows = joins_rows ? 1 : height;
        block.columns = joins_rows ? height * width : width;
        std::array<Plane, kMaxOperands> used;
        for (size_t i = 0; i < operands; ++i) {
          const Plane plane = used[i] = tile.planes[i].at(row, column);
          if (is_buffered(tile, i)) {
            const int64_t size = element_size(wanted(i));
            const bool repeats = i > 0 && plane.row_stride == 0;
            const bool is_one_row = repeats && !joins_rows;
            used[i] = {buffers[i], is_one_row ? 0 : columns * size, size, wanted(i)};
            if (i > 0 && repeated[i] != plane.data)
              copy_plane(used[i], plane, is_one_row ? 1 : height, width);
            if (repeats) repeated[i] = plane.data;
          }
          block.data[i] = reinterpret_cast<char*>(used[i].data);
          block.row_stride[i] = used[i].row_stride;
          if (is_uniform(tile, i)) block.uniform |= 1U << i;
        }
        kernel(block);
        if (is_buffered(tile, 0))
          copy_plane(tile.planes[0].at(row, column), used[0], height, width);
      }
    }
  }
};

}  // namespace

void run_pointwise(PointwiseKernel kernel, DType compute, DType produced, const Tensor& result,
                   Writer::Mode mode, std::span<const PointwiseInput> inputs) {
  const TileRunner runner{kernel, compute, produced, inputs.size() + 1};
  SmallVector<Reader, kMaxOperands> readers;
  // In a short call, a constant is written out as a whole row, which needs no buffering.
  constexpr int64_t kShortRow = 64;
  alignas(double) std::byte constants[kMaxOperands][kShortRow * sizeof(double)];
  Tile flat;
  bool is_flat = result.is_contiguous() && result.numel() <= kElementsPerTask;
  for (size_t i = 1; const auto& [tensor, constant] : inputs) {
    Plane& plane = flat.planes[i];
    if (tensor) {
      const std::byte* data = readers.emplace_back(*tensor).data();
      plane = {const_cast<std::byte*>(data), 0, tensor->numel() == 1 ? 0 : tensor->element_size(),
               tensor->dtype()};
      is_flat &=
          tensor->numel() == 1 || (tensor->numel() == result.numel() && tensor->is_contiguous());
      if (tensor->numel() == 1 && plane.dtype != compute && runner.broadcasts()) {
        visit_float(compute, [&]<class T>(T) {
          *reinterpret_cast<T*>(constants[i]) = Scalar::load(plane.dtype, data).to<T>();
        });
        plane = {constants[i], 0, 0, compute};
      }
    } else {
      constant.store(compute, constants[i]);
      plane = {constants[i], 0, 0, compute};
    }
    ++i;
  }
  const Writer writer(result, mode);
  if (result.numel() == 0) return;

  if (is_flat) {  // Small calls cannot afford to set up a loop.
    for (size_t i = 1; i < runner.operands && result.numel() <= kShortRow; ++i) {
      Plane& plane = flat.planes[i];
      if (plane.column_stride != 0 || runner.broadcasts()) continue;
      const Scalar value =
          inputs[i - 1].tensor ? Scalar::load(plane.dtype, plane.data) : inputs[i - 1].constant;
      plane = {constants[i], 0, element_size(compute), compute};
      visit_dtype(compute, [&]<class T>(T) {
        std::fill_n(reinterpret_cast<T*>(plane.data), result.numel(), value.to<T>());
      });
    }
    flat.planes[0] = {writer.data(), 0, result.element_size(), result.dtype()};
    flat.rows = 1;
    flat.columns = result.numel();
    return runner(flat);
  }
  StridedLoop loop(result.sizes());
  loop.add(writer.data(), result);
  for (size_t i = 1; const PointwiseInput& input : inputs) {
    const Plane& plane = flat.planes[i++];
    if (plane.column_stride != 0) {
      loop.add(plane.data, *input.tensor);
    } else {
      loop.add(plane.data, plane.dtype, {}, {});
    }
  }
  loop.run(runner);
}

}  // namespace rushlight::cpu
