#include "rushlight/cpu/gemm/gemm.h"

#include <utility>

#include "rushlight/base/machine.h"
#include "rushlight/base/scratch.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/cpu/gemm/packing_key.h"
#include "rushlight/cpu/gemm/partition.h"
#include "rushlight/cpu/gemm/prefetcher.h"
#include "rushlight/cpu/instruction_set.h"
#include "rushlight/cpu/kernels/matrix.h"

namespace rushlight::cpu {
namespace {

/// Up to here a product takes about as long as reading B, which therefore is not packed.
constexpr int64_t kFewRows = 16;
/// Up to so many rows or columns, dot products read the other factor as fast as memory delivers.
constexpr int64_t kFewDots = 8;
/// An operand of so many elements stays in the level-1 cache whatever its strides.
constexpr int64_t kSmallOperand = 4096;

template <class T>
const T* element(const MatrixInput<T>& matrix, int64_t batch, int64_t row, int64_t column) {
  return matrix.data + batch * matrix.batch_stride + row * matrix.row_stride +
         column * matrix.column_stride;
}

template <class T>
void prefetch_block(Prefetcher& list, const MatrixInput<T>& matrix, int64_t batch, Range rows,
                    Range columns) {
  if (rows.size() <= 0 || columns.size() <= 0) return;
  const T* start = element(matrix, batch, rows.begin, columns.begin);
  if (matrix.column_stride == 1) {
    list.add(start, columns.size(), rows.size(), matrix.row_stride);
  } else if (matrix.row_stride == 1) {
    list.add(start, rows.size(), columns.size(), matrix.column_stride);
  }
}

/// The block of `size` that starts at `begin`, cut at `end`.
Range block_at(int64_t begin, int64_t size, int64_t end) {
  return {begin, std::min(begin + size, end)};
}

/// What one task computes of one product of the batch.
template <class T>
struct Piece {
  int64_t batch;
  Range rows, columns, depth;
  T* c;  // Row 0, column 0.
  const T* bias;
  Epilogue epilogue;
};

template <class T>
class Multiplier {
 public:
  explicit Multiplier(const Gemm<T>& product) : p_(product) {
    const bool along_depth = p_.a.column_stride == 1 && p_.b.row_stride == 1;
    // Adding up the lanes of each dot product must be repaid by its length.
    by_dots_ =
        along_depth && !p_.kernels && std::min(p_.m, p_.n) <= std::min(kFewDots, p_.k / 32 + 1);
    const bool streams_b = p_.m <= kFewRows && p_.b.column_stride == 1;
    const bool small_b = p_.k * p_.b.row_stride <= kSmallOperand;
    b_in_place_ = p_.b.column_stride == 1 && (streams_b || small_b);
    // A streamed B is read in a few long rows at a time, which the hardware prefetches well.
    const bool long_rows = streams_b && p_.k * p_.n > 16 * kSmallOperand && p_.n >= 512;
    depth_limit_ = !long_rows ? 384 : p_.m <= 6 ? 8 : 16;
    if (p_.b_cache && !by_dots_ && !b_in_place_) {
      const uint64_t key = packing_key('g', {p_.k, p_.n, p_.b.row_stride, p_.b.column_stride});
      cached_b_ = p_.b_cache->find_or_pack(key, [&] { return pack_whole_b(); });
    }
  }

  void run() const {
    const auto m = static_cast<double>(p_.m), n = static_cast<double>(p_.n),
               k = static_cast<double>(p_.k);
    const double cycles =
        m * n * k / static_cast<double>(2 * tiles_.lanes) + (m * k + k * n + m * n) / 4 + 100;
    const int64_t tasks = task_count(cycles * static_cast<double>(p_.batch));
    const int64_t pieces = tasks_per_slice(tasks, p_.batch);
    if (pieces > 1) return run_in_pieces(pieces);

    parallel_tasks(tasks, [&](int64_t task) {
      const FlushSubnormals flush;
      const Range batches = part_of(p_.batch, tasks, task);
      for (int64_t i = compute_small(batches); i < batches.end; ++i) {
        compute({i,
                 {0, p_.m},
                 {0, p_.n},
                 {0, p_.k},
                 p_.c + i * p_.m * p_.n,
                 p_.bias,
                 p_.epilogue.at(i * p_.m * p_.n)});
      }
    });
  }

 private:
  void run_in_pieces(int64_t pieces) const {
    const ProductSizes granules{p_.m <= kFewRows ? p_.m : 6, by_dots_ ? 16 : panel_, 64};
    const ProductSizes parts = partition({p_.m, p_.n, p_.k}, granules, pieces);
    const int64_t size = p_.batch * p_.m * p_.n;
    const bool partial = parts.depth > 1;
    const Allocation partials = partial ? Allocation(parts.depth * size * sizeof(T)) : Allocation();
    parallel_tasks(p_.batch * parts.depth * parts.columns * parts.rows, [&](int64_t task) {
      const FlushSubnormals flush;
      const int64_t row = task % parts.rows, column = task / parts.rows % parts.columns;
      const int64_t rest = task / parts.rows / parts.columns;
      const int64_t depth = rest % parts.depth, batch = rest / parts.depth;
      T* c = partial ? partials.data<T>() + depth * size : p_.c;
      compute({batch, part_of(p_.m, parts.rows, row, granules.rows),
               part_of(p_.n, parts.columns, column, granules.columns),
               part_of(p_.k, parts.depth, depth, granules.depth), c + batch * p_.m * p_.n,
               partial ? nullptr : p_.bias,
               partial ? Epilogue() : p_.epilogue.at(batch * p_.m * p_.n)});
    });
    if (!partial) return;
    add_partials(partials.data<T>(), parts.depth, p_.batch * p_.m, p_.n, p_.bias, p_.c);
    finish_rows(p_.epilogue, p_.c, size, 1, size);
  }

  /// Products that are one block each, with nothing to pack, would take longer to set up than to
  /// compute. Returns the first of the batch that is left.
  int64_t compute_small(Range batches) const {
    if (by_dots_ || !b_in_place_ || p_.k > kFewRows || p_.m * p_.n > kSmallOperand ||
        p_.b.batch_stride == 0 || !p_.epilogue.is_identity())
      return batches.begin;
    // The last vector of a ragged row runs into the next matrices.
    const int64_t end = std::min(batches.end, p_.batch - ceil_div(tiles_.lanes, p_.b.batch_stride));
    BlockProduct<T> block{.rows = p_.m,
                          .columns = p_.n,
                          .depth = p_.k,
                          .a_row_stride = p_.a.row_stride,
                          .a_depth_stride = p_.a.column_stride,
                          .b_depth_stride = p_.b.row_stride,
                          .c_row_stride = p_.n,
                          .bias = p_.bias};
    int64_t i = batches.begin;
    for (; i < end; ++i) {
      block.a = element(p_.a, i, 0, 0);
      block.b = element(p_.b, i, 0, 0);
      block.c = p_.c + i * p_.m * p_.n;
      tiles_.multiply(block);
    }
    return i;
  }

  void compute(const Piece<T>& piece) const {
    by_dots_ ? compute_by_dots(piece) : compute_by_blocks(piece);
  }

  void compute_by_dots(const Piece<T>& piece) const {
    // The factor with more lines gives the kernel's rows, which it reads just once.
    const bool swapped = p_.m < p_.n;
    const Range many = swapped ? piece.columns : piece.rows,
                few = swapped ? piece.rows : piece.columns;
    T* c = piece.c + piece.rows.begin * p_.n + piece.columns.begin;
    for (int64_t row = 0; piece.bias && row < piece.rows.size(); ++row) {
      std::copy_n(piece.bias + piece.columns.begin, piece.columns.size(), c + row * p_.n);
    }
    const int64_t block = 16384 / few.size() / 16 * 16;  // Bounds the cache used, and the rounding.
    for (int64_t k = piece.depth.begin; k < piece.depth.end; k += block) {
      const T* a = element(p_.a, piece.batch, piece.rows.begin, k);
      const T* b = element(p_.b, piece.batch, k, piece.columns.begin);
      matrix_.dot({.rows = many.size(),
                   .columns = few.size(),
                   .depth = std::min(block, piece.depth.end - k),
                   .a = swapped ? b : a,
                   .a_row_stride = swapped ? p_.b.column_stride : p_.a.row_stride,
                   .b = swapped ? a : b,
                   .c = c,
                   .c_row_stride = swapped ? 1 : p_.n,
                   .accumulate = piece.bias || k > piece.depth.begin},
                  swapped ? p_.a.row_stride : p_.b.column_stride, swapped ? p_.n : 1);
    }
    finish_rows(piece.epilogue.at(c - piece.c), c, p_.n, piece.rows.size(), piece.columns.size());
  }

  /// A block of B stays in the level-2 cache while all the rows pass by.
  void compute_by_blocks(const Piece<T>& piece) const {
    const int64_t depth_block =
        even_block(piece.depth.size(), depth_limit_, std::min<int64_t>(depth_limit_, 16));
    // With few rows the next block is fetched while this one is used, so both must fit.
    const int64_t b_bytes = l2_cache_bytes() / (piece.rows.size() <= 96   ? 12
                                                : piece.rows.size() < 256 ? 6
                                                                          : 3);
    const int64_t column_block = even_block(
        piece.columns.size(), b_bytes / (depth_block * static_cast<int64_t>(sizeof(T))), panel_);
    const bool may_pack = !cached_b_ && (!b_in_place_ || piece.columns.end % tiles_.lanes != 0);
    const Scratch<T> packed(may_pack ? depth_block * round_up(column_block, panel_) : 0);
    Prefetcher prefetcher;
    Range columns = block_at(piece.columns.begin, column_block, piece.columns.end);
    Range depth = block_at(piece.depth.begin, depth_block, piece.depth.end);
    while (columns.size() > 0) {
      const bool last = depth.end == piece.depth.end;
      const Range next_depth =
          block_at(last ? piece.depth.begin : depth.end, depth_block, piece.depth.end);
      const Range next_columns =
          last ? block_at(columns.end, column_block, piece.columns.end) : columns;
      BlockProduct<T> block{.columns = columns.size(),
                            .depth = depth.size(),
                            .b = packed.data(),
                            .b_depth_stride = panel_,
                            .panel_columns = panel_,
                            .b_panel_stride = depth.size() * panel_,
                            .c_row_stride = p_.n,
                            .accumulate = depth.begin > piece.depth.begin,
                            .bias = piece.bias ? piece.bias + columns.begin : nullptr};
      // In place, the last vector of a ragged row runs into the rows after it.
      const bool overruns =
          columns.end % tiles_.lanes != 0 && (p_.k - depth.end) * p_.b.row_stride < tiles_.lanes;
      if (may_pack && (!b_in_place_ || overruns)) {
        pack_b(piece.batch, depth, columns, packed.data());
      } else if (cached_b_) {
        block.b = cached_at(depth.begin, columns.begin);
        block.b_panel_stride = p_.k * panel_;
      } else {
        block.b = element(p_.b, piece.batch, depth.begin, columns.begin);
        block.b_depth_stride = p_.b.row_stride;
        block.b_panel_stride = panel_;
      }
      multiply_rows(piece, {depth, columns}, {next_depth, next_columns}, block, prefetcher);
      depth = next_depth;
      columns = next_columns;
    }
  }

  struct BlockOfB {
    Range depth, columns;
  };

  void multiply_rows(const Piece<T>& piece, const BlockOfB& now, const BlockOfB& next,
                     BlockProduct<T>& block, Prefetcher& prefetcher) const {
    // A shallow product is bound by writing C, which goes best in a few long rows at a time.
    const int64_t row_block =
        even_block(piece.rows.size(), p_.k <= 16 && block.columns > 256 ? 6 : 96, 6);
    // Reading down the columns of a large A would keep hitting the same few cache sets.
    const bool copies_a = p_.a.row_stride == 1 && p_.a.column_stride > 1 && p_.m > kFewRows &&
                          block.depth * p_.a.column_stride > kSmallOperand;
    const int64_t copy_stride = round_up(row_block, 32) + 16;
    const Scratch<T> copy(copies_a ? block.depth * copy_stride : 0);
    const bool prefetches = (p_.m + p_.n) * p_.k > 16 * kSmallOperand && p_.m > 6;
    for (int64_t row = piece.rows.begin; row < piece.rows.end; row += row_block) {
      block.rows = std::min(row_block, piece.rows.end - row);
      block.a = element(p_.a, piece.batch, row, now.depth.begin);
      block.a_row_stride = p_.a.row_stride;
      block.a_depth_stride = p_.a.column_stride;
      block.c = piece.c + row * p_.n + now.columns.begin;
      if (now.depth.end == piece.depth.end) block.epilogue = piece.epilogue.at(block.c - piece.c);
      if (copies_a) {
        matrix_.pack(
            {block.depth, block.rows, block.a, p_.a.column_stride, 1, copy.data(), copy_stride});
        block.a = copy.data();
        block.a_depth_stride = copy_stride;
      }
      if (prefetches) {
        prefetcher.clear();
        const bool last = row + row_block >= piece.rows.end;
        if (!last || next.columns.size() > 0) {
          prefetch_block(
              prefetcher, p_.a, piece.batch,
              block_at(last ? piece.rows.begin : row + row_block, row_block, piece.rows.end),
              last ? next.depth : now.depth);
        }
        if (last) prefetch_b(prefetcher, piece.batch, next);
        block.prefetch = prefetcher.spread_over(block.rows * block.depth *
                                                ceil_div(block.columns, tiles_.lanes));
      }
      tiles_.multiply(block);
    }
  }

  void prefetch_b(Prefetcher& list, int64_t batch, const BlockOfB& block) const {
    if (!cached_b_) return prefetch_block(list, p_.b, batch, block.depth, block.columns);
    if (block.columns.size() <= 0) return;
    list.add(cached_at(block.depth.begin, block.columns.begin), block.depth.size() * panel_,
             ceil_div(block.columns.size(), panel_), p_.k * panel_);
  }

  const T* cached_at(int64_t depth, int64_t column) const {
    return cached_b_->template data<T>() + column * p_.k + depth * panel_;
  }

  void pack_b(int64_t batch, Range depth, Range columns, T* target) const {
    for (int64_t column = columns.begin; column < columns.end; column += panel_) {
      matrix_.pack({depth.size(), std::min(panel_, columns.end - column),
                    element(p_.b, batch, depth.begin, column), p_.b.row_stride, p_.b.column_stride,
                    target + (column - columns.begin) * depth.size(), panel_});
    }
  }

  Allocation pack_whole_b() const {
    const int64_t panels = ceil_div(p_.n, panel_), panel_size = p_.k * panel_;
    Allocation packed(panels * panel_size * sizeof(T));
    parallel_for(panels, grain_for(panel_size), [&](int64_t begin, int64_t end) {
      pack_b(0, {0, p_.k}, {begin * panel_, std::min(end * panel_, p_.n)},
             packed.data<T>() + begin * panel_size);
    });
    return packed;
  }

  const Gemm<T>& p_;
  const BlockKernels<T>& tiles_ = p_.kernels ? *p_.kernels : block_kernels<T>();
  const MatrixKernels<T>& matrix_ = matrix_kernels<T>();
  const int64_t panel_ = tiles_.panel_columns(p_.n);
  bool by_dots_, b_in_place_;
  int64_t depth_limit_;
  std::shared_ptr<const Allocation> cached_b_;
};

/// An equal product that is quicker to compute.
template <class T>
Gemm<T> simplified(Gemm<T> p) {
  if (p.batch > 1 && p.b.batch_stride == 0 &&
      (p.m == 1 || p.a.batch_stride == p.m * p.a.row_stride)) {
    if (p.m == 1) p.a.row_stride = p.a.batch_stride;
    p.m *= std::exchange(p.batch, 1);
  }
  // One column has the bytes of one row, and vectors can run along that.
  if (p.n == 1 && p.m > 1 && p.a.row_stride == 1 && !p.bias) {
    const auto transposed = [](const MatrixInput<T>& x) {
      return MatrixInput<T>{x.data, x.column_stride, x.row_stride, x.batch_stride};
    };
    return {p.batch, 1,       p.m,     p.k,        transposed(p.b), transposed(p.a),
            p.c,     nullptr, nullptr, p.epilogue, p.kernels};
  }
  return p;
}

}  // namespace

template <class T>
void gemm(const Gemm<T>& product) {
  const Gemm<T> simple = simplified(product);
  Multiplier<T>(simple).run();
}

template decltype(gemm<float>) gemm<float>;
template decltype(gemm<double>) gemm<double>;

}  // namespace rushlight::cpu
