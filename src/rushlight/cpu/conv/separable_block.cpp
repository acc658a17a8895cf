// A task sweeps down a band of the output's rows, for a slice of the wide channels. It expands the
// input's rows into a ring and convolves those, a chunk of channels at a time so that they pass
// through the level-1 cache, and projects the result. A slice projects only its own channels, so
// several slices leave shares to be added up.

#include "rushlight/cpu/conv/separable_block.h"

#include <vector>

#include "rushlight/base/machine.h"
#include "rushlight/base/scratch.h"
#include "rushlight/base/small_vector.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/cpu/conv/direct/box_reader.h"
#include "rushlight/cpu/conv/lanewise_plan.h"
#include "rushlight/cpu/gemm/packing_key.h"
#include "rushlight/cpu/instruction_set.h"
#include "rushlight/cpu/kernels/matrix.h"
#include "rushlight/cpu/relayout.h"

namespace rushlight::cpu {
namespace {

enum Stage { kExpand, kDepthwise, kProject };

constexpr int64_t kLine = 16;
/// Enough rows of a product to repay reading its weight from the level-2 cache. A step that is to
/// be projected has fewer, as all its channels wait there too.
constexpr int64_t kStepPixels = 100, kProjectedStepPixels = 48;
/// Half of a level-1 cache.
constexpr int64_t kChunkFloats = 6144;

struct Division {
  explicit Division(const BlockShape& shape) {
    const ConvShape& conv = shape.depthwise;
    const int64_t height = conv.output[1], channels = conv.in_channels;
    const LanewiseAxis down(conv, ConvPass::Forward, 1), along(conv, ConvPass::Forward, 2);
    const int64_t shared_rows = std::max<int64_t>(down.window_size(1) - conv.stride[1], 1);
    const int64_t step_pixels = shape.out_channels > 0 ? kProjectedStepPixels : kStepPixels;
    step_rows = even_block(height, ceil_div(step_pixels, conv.output[2]), 1);
    ring_rows = down.window_size(step_rows);
    ring_width = std::max(along.window_size(conv.output[2]), conv.padding[2] + conv.input[2]);
    const auto pixels = static_cast<double>(conv.batch * volume(conv.output));
    const int64_t tasks =
        task_count(product_cycles(pixels, channels,
                                  static_cast<double>(shape.in_channels * volume(conv.stride) +
                                                      volume(conv.kernel) + shape.out_channels)));

    const int64_t floats = ring_rows * ring_width + shape.in_channels + shape.out_channels +
                           (shape.out_channels > 0 ? step_rows * conv.output[2] : 0);
    const int64_t lines = ceil_div(channels, kLine);
    // A whole block of one step reads its weights once, so they need not stay in the cache. Threads
    // divide its channels, and no wide image passes between their cores.
    const bool is_one_step = shape.out_channels > 0 && conv.batch * height <= step_rows;
    slices = is_one_step
                 ? 1
                 : std::min(lines, ceil_div(4 * floats * channels, l2_cache_bytes() * 7 / 8));
    // Each band expands again the rows that it shares with the next.
    const int64_t threads = std::min<int64_t>(tasks, thread_count());
    const int64_t most_bands =
        is_one_step ? 1 : conv.batch * std::max<int64_t>(conv.input[1] / 3 / shared_rows, 1);
    if (most_bands < threads || slices > 1)
      slices = std::min(lines, round_up(slices, ceil_div(threads, most_bands)));
    bands = std::min({tasks_per_slice(most_bands >= 4 * tasks ? tasks : threads, slices),
                      most_bands, conv.batch * height});
    fits = 4 * floats * kLine <= l2_cache_bytes() / 2;
    // Slices' shares of a projection are added up, which must move less than the wide images would.
    projects = slices == 1 || (is_one_step && slices * shape.out_channels <= channels);
  }

  int64_t step_rows, ring_rows, ring_width;
  int64_t bands, slices;  // Bands divide the rows of the whole batch.
  bool fits, projects;
};

/// A 1x1 convolution's weight, as the panels of a block product for each slice of its results.
class Panels {
 public:
  Panels(const ConvWeight<float>& weight, int64_t depth, int64_t columns, int64_t slices)
      : depth_(depth), columns_(columns), slices_(slices) {
    if (depth == 0 || columns == 0) return;
    packed_ = weight.cache->find_or_pack(packing_key('b', {slices}), [&] {
      Allocation memory(slices * slice_floats() * sizeof(float));
      for (int64_t slice = 0; slice < slices; ++slice) {
        const Range range = part_of(columns, slices, slice, kLine);
        const int64_t width = block_kernels<float>().panel_columns(range.size());
        for (int64_t done = 0; done < range.size(); done += width) {
          matrix_kernels<float>().pack(
              {depth, std::min(width, range.size() - done),
               weight.data + (range.begin + done) * depth, 1, depth,
               memory.data<float>() + slice * slice_floats() + done * depth, width});
        }
      }
      return memory;
    });
  }

  /// With its B, and its sizes but for the rows.
  BlockProduct<float> product(int64_t slice, const float* bias) const {
    const Range range = part_of(columns_, slices_, slice, kLine);
    const int64_t width = block_kernels<float>().panel_columns(range.size());
    return {.columns = range.size(),
            .depth = depth_,
            .b = packed_->data<float>() + slice * slice_floats(),
            .b_depth_stride = width,
            .panel_columns = width,
            .b_panel_stride = depth_ * width,
            .bias = bias ? bias + range.begin : nullptr};
  }

 private:
  /// With room for a last panel that is partly filled.
  int64_t slice_floats() const {
    return depth_ * (round_up(ceil_div(columns_, slices_), kLine) + 4 * kLine);
  }

  int64_t depth_, columns_, slices_;
  std::shared_ptr<const Allocation> packed_;
};

struct Block : Division {
  Block(const BlockShape& shape, const std::array<BlockStage, 3>& stages,
        const ImageInput<float>& input, const ImageOutput<float>& output)
      : Division(shape), shape(shape), stages(stages), input(input), output(output) {
    if (shape.out_channels > 0 && !projects) slices = 1;  // The thread count may have changed.
    const ConvWeight<float>& weight = stages[kDepthwise].weight;
    const int64_t count = volume(conv.kernel);
    taps = weight.cache->find_or_pack(packing_key('t', {}), [&] {
      Allocation memory(count * tap_pitch * sizeof(float));
      matrix_kernels<float>().pack(
          {count, conv.in_channels, weight.data, 1, count, memory.data<float>(), tap_pitch});
      return memory;
    });
  }

  const BlockShape& shape;
  const ConvShape& conv = shape.depthwise;
  const std::array<BlockStage, 3>& stages;
  const ImageInput<float>& input;
  const ImageOutput<float>& output;
  const int64_t tap_pitch = direct::padded_stride(conv.in_channels);
  std::shared_ptr<const Allocation> taps;
  const int64_t share_floats = conv.batch * volume(conv.output) * shape.out_channels;
  float* shares = nullptr;  // Of the projection, if several slices make it.
};

class Sweep {
 public:
  /// `most_rows` bounds the rows of each `run`.
  Sweep(const Block& block, const Panels& expansion, const Panels& projection, int64_t slice,
        int64_t most_rows)
      : block_(block),
        conv_(block.conv),
        channels_(part_of(conv_.in_channels, block.slices, slice, kLine)),
        pitch_(direct::padded_stride(channels_.size())),
        chunk_(chunk_channels()),
        row_floats_(block.ring_width * chunk_),
        rings_(most_rows > block.step_rows ? ceil_div(channels_.size(), chunk_) : 1),
        memory_(rings_ * block.ring_rows * row_floats_ + 2 * pitch_ +
                (projects() ? block.step_rows * conv_.output[2] * pitch_ : 0)),
        places_(block.ring_rows * conv_.input[2]) {
    if (expands()) expansion_ = expansion.product(slice, block.stages[kExpand].bias);
    if (projects()) {
      projection_ = projection.product(0, slice == 0 ? block.stages[kProject].bias : nullptr);
      projection_.depth = channels_.size();
      projection_.b += channels_.begin * projection_.panel_columns;
      if (block.shares) share_ = block.shares + slice * block.share_floats;
    }
    for (int64_t row = 0; row < rings_ * block.ring_rows; ++row) {
      float* const start = memory_.data() + row * row_floats_;
      std::fill_n(start, conv_.padding[2] * chunk_, 0.0F);
      std::fill(start + (conv_.padding[2] + conv_.input[2]) * chunk_, start + row_floats_, 0.0F);
    }
    std::fill_n(biases(), pitch_, 0.0F);
    if (const float* bias = block.stages[kDepthwise].bias)
      std::copy_n(bias + channels_.begin, channels_.size(), biases());
    along_.for_each_run(along_.taps(0), [&](int64_t position, int64_t tap, int64_t taps) {
      row_runs_.push_back({(position + conv_.padding[2]) * chunk_, tap * block.tap_pitch, taps});
    });
    runs_.resize(block.step_rows * conv_.kernel[1] * row_runs_.size());
    // The first step finds the weights in a far cache.
    upcoming_.add(expansion_.b, expansion_.depth * expansion_.columns);
    if (projects()) {
      upcoming_.add(projection_.b, projection_.depth * projection_.panel_columns,
                    ceil_div(projection_.columns, projection_.panel_columns),
                    projection_.b_panel_stride);
    }
  }

  /// `totals` is null, or receives the sum of each of the slice's channels over these rows.
  void run(int64_t sample, Range rows, float* totals) {
    if (totals) std::fill_n(totals + channels_.begin, channels_.size(), 0.0F);
    int64_t filled = 0;
    for (int64_t y = rows.begin; y < rows.end; y += block_.step_rows) {
      const int64_t count = std::min(block_.step_rows, rows.end - y), top = down_.window_origin(y);
      const Range needed{std::max(filled, top),
                         std::min(top + down_.window_size(count), conv_.input[1])};
      filled = std::max(filled, needed.end);
      if (expands() && needed.size() > 0) prepare_expansion(sample, needed);
      list_runs(y, count);
      const int64_t pixel = (sample * conv_.output[1] + y) * conv_.output[2];
      for (int64_t begin = 0; begin < channels_.size(); begin += chunk_) {
        const Range chunk{begin, std::min(begin + chunk_, channels_.size())};
        if (needed.size() > 0) expands() ? expand(chunk) : stage(sample, needed, chunk);
        projects() ? convolve(chunk, wide() + begin, pitch_,
                              {nullptr, block_.stages[kDepthwise].activation})
                   : convolve_into_output(chunk, pixel, totals);
      }
      upcoming_.clear();
      if (projects()) project(pixel);
    }
  }

 private:
  bool expands() const { return block_.shape.in_channels > 0; }
  bool projects() const { return block_.shape.out_channels > 0; }

  /// Whole panels of the expansion, as many as have a ring that fits the level-1 cache.
  int64_t chunk_channels() const {
    const int64_t panel = std::lcm(block_kernels<float>().panel_columns(channels_.size()), kLine);
    const int64_t fitting = kChunkFloats / (block_.ring_rows * block_.ring_width);
    return std::min(std::max<int64_t>(fitting / panel, 1) * panel,
                    round_up(channels_.size(), kLine));
  }

  /// Chunks share one ring if no row outlasts its step.
  float* ring(Range chunk) const {
    return memory_.data() + (rings_ > 1 ? chunk.begin * block_.ring_rows * block_.ring_width : 0);
  }
  float* biases() const { return memory_.data() + rings_ * block_.ring_rows * row_floats_; }
  float* wide() const { return biases() + pitch_; }
  int64_t ring_offset(int64_t row) const { return row % block_.ring_rows * row_floats_; }
  int64_t step_pixels() const { return std::ssize(run_counts_) * conv_.output[2]; }

  void stage(int64_t sample, Range rows, Range chunk) {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      stage_window(
          block_.input, {conv_.in_channels, conv_.input},
          {sample, {0, y, 0}, {1, 1, conv_.input[2]}, channels_.begin + chunk.begin, chunk.size()},
          ring(chunk) + ring_offset(y) + conv_.padding[2] * chunk_, {0, 0, chunk_});
    }
  }

  void prepare_expansion(int64_t sample, Range rows) {
    const int64_t width = conv_.input[2];
    int64_t* place = places_.data();
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (int64_t x = 0, start = ring_offset(y) + conv_.padding[2] * chunk_; x < width; ++x)
        *place++ = start + x * chunk_;
    }
    BlockProduct<float>& product = expansion_;
    product.rows = rows.size() * width;
    product.a_row_stride = block_.input.pitch(product.depth);
    product.a =
        block_.input.data + (sample * conv_.input[1] + rows.begin) * width * product.a_row_stride;
    product.c_rows = places_.data();
    product.epilogue.activation = block_.stages[kExpand].activation;
    if (rows.end < conv_.input[1])
      upcoming_.add(product.a + product.rows * product.a_row_stride, product.depth,
                    block_.step_rows * conv_.stride[1] * width, product.a_row_stride);
    product.prefetch = upcoming_.spread_over(product.rows * product.depth *
                                             ceil_div(product.columns, kernels_.lanes));
  }

  void expand(Range chunk) const {
    BlockProduct<float> product = expansion_;
    product.columns = chunk.size();
    product.b += chunk.begin * product.depth;
    if (product.bias) product.bias += chunk.begin;
    product.c = ring(chunk);
    block_kernels<float>().multiply(product);
  }

  /// The taps of each of a step's rows that fall inside the image.
  void list_runs(int64_t first, int64_t count) {
    run_counts_.clear();
    TapRun* next = runs_.data();
    for (int64_t row = first; row < first + count; ++row) {
      const TapRun* const start = next;
      for (int64_t tap = 0; tap < conv_.kernel[1]; ++tap) {
        const int64_t y = down_.window_origin(row) + tap * down_.spacing;
        if (y < 0 || y >= conv_.input[1]) continue;
        const int64_t input = ring_offset(y), weight = tap * conv_.kernel[2] * block_.tap_pitch;
        for (const TapRun& run : row_runs_)
          *next++ = {input + run.input, weight + run.weight, run.taps};
      }
      run_counts_.push_back(next - start);
    }
  }

  void convolve(Range chunk, float* target, int64_t pitch, const Epilogue& epilogue) const {
    const bool in_registers = !epilogue.residual && epilogue.activation.is_clamp();
    LanewiseLine line{.runs = runs_.data(),
                      .length = conv_.output[2],
                      .width = chunk.size(),
                      .input_step = along_.advance * chunk_,
                      .weight_step = along_.run_tap_step() * block_.tap_pitch,
                      .output_step = pitch,
                      .clamp = in_registers ? epilogue.activation : Activation()};
    const float* const taps = block_.taps->data<float>() + channels_.begin + chunk.begin;
    for (float* row = target; const int64_t count : run_counts_) {
      line.run_count = count;
      kernels_.convolve(line, ring(chunk), taps, biases() + chunk.begin, false, row);
      line.runs += count;
      row += line.length * pitch;
    }
    if (!in_registers) finish_rows(epilogue, target, pitch, step_pixels(), chunk.size());
  }

  void convolve_into_output(Range chunk, int64_t pixel, float* totals) const {
    const int64_t pitch = block_.output.pitch(conv_.out_channels),
                  channel = channels_.begin + chunk.begin, offset = pixel * pitch + channel;
    convolve(chunk, block_.output.data + offset, pitch, block_.output.epilogue.at(offset));
    if (!totals) return;
    kernels_.sum_positions(block_.output.data + offset, pitch, step_pixels(), chunk.size(), wide());
    finish_rows({wide()}, totals + channel, 0, 1, chunk.size());
  }

  void project(int64_t pixel) {
    BlockProduct<float>& product = projection_;
    product.rows = step_pixels();
    product.a = wide();
    product.a_row_stride = pitch_;
    const ImageOutput<float> target = share_ ? ImageOutput<float>{share_} : block_.output;
    product.c_row_stride = target.pitch(product.columns);
    product.c = target.data + pixel * product.c_row_stride;
    product.epilogue = target.epilogue.at(pixel * product.c_row_stride);
    block_kernels<float>().multiply(product);
  }

  const LanewiseKernels& kernels_ = lanewise_kernels();
  const Block& block_;
  const ConvShape& conv_;
  const LanewiseAxis down_{conv_, ConvPass::Forward, 1}, along_{conv_, ConvPass::Forward, 2};
  Range channels_;
  int64_t pitch_, chunk_, row_floats_, rings_;
  // The rings, the depthwise biases, and the rows to project or a step's sums.
  Scratch<float> memory_;
  Scratch<int64_t> places_;
  std::vector<TapRun> row_runs_, runs_;
  SmallVector<int64_t, 16> run_counts_;  // For each row of the step.
  BlockProduct<float> expansion_{}, projection_{};
  float* share_ = nullptr;
  Prefetcher upcoming_;
};

}  // namespace

bool block_pays(const BlockShape& shape) {
  const ConvShape& conv = shape.depthwise;
  if (conv.groups != conv.in_channels || conv.groups != conv.out_channels || conv.groups < kLine ||
      conv.input[0] * conv.output[0] * conv.kernel[0] > 1 || conv.padding[0] != 0 ||
      !has_modest_reach(conv))
    return false;
  const Division division(shape);
  return division.fits && (shape.out_channels == 0 || division.projects);
}

void run_block(const BlockShape& shape, const std::array<BlockStage, 3>& stages,
               const ImageInput<float>& input, const ImageOutput<float>& output, float* averages) {
  Block block(shape, stages, input, output);
  const bool has_shares = shape.out_channels > 0 && block.slices > 1;
  const Scratch<float> shares(has_shares ? block.slices * block.share_floats : 0);
  if (has_shares) block.shares = shares.data();
  const int64_t channels = block.conv.in_channels, height = block.conv.output[1];
  const Panels expansion(stages[kExpand].weight, shape.in_channels, channels, block.slices);
  const Panels projection(stages[kProject].weight, channels, shape.out_channels, 1);
  // Each band has a row of totals for each sample that it reaches, at the sum of their numbers.
  const int64_t batch = block.conv.batch, pitch = round_up(channels, kLine);
  const Scratch<float> totals(averages ? (batch + block.bands) * pitch : 0);
  const auto for_each_sample = [&](int64_t index, const auto& visit) {
    const Range band = part_of(batch * height, block.bands, index);
    for (int64_t sample = band.begin / height; sample * height < band.end; ++sample) {
      visit(sample,
            Range{std::max<int64_t>(band.begin - sample * height, 0),
                  std::min(band.end - sample * height, height)},
            averages ? totals.data() + (sample + index) * pitch : nullptr);
    }
  };
  parallel_tasks(block.bands * block.slices, [&](int64_t task) {
    const FlushSubnormals flush;
    Sweep sweep(block, expansion, projection, task % block.slices,
                std::min(height, ceil_div(batch * height, block.bands)));
    for_each_sample(task / block.slices, [&](int64_t sample, Range rows, float* sums) {
      sweep.run(sample, rows, sums);
    });
  });
  if (has_shares) {
    add_partials<float>(shares.data(), block.slices, 1, block.share_floats, nullptr, shares.data());
    copy_images<float>({shares.data()}, output,
                       {1, shape.out_channels, batch * volume(block.conv.output)});
  }
  if (!averages) return;
  const float share = 1 / static_cast<float>(volume(block.conv.output));
  std::fill_n(averages, batch * channels, 0.0F);
  for (int64_t band = 0; band < block.bands; ++band) {
    for_each_sample(band, [&](int64_t sample, Range, const float* sums) {
      for (int64_t c = 0; c < channels; ++c) averages[sample * channels + c] += share * sums[c];
    });
  }
}

}  // namespace rushlight::cpu
