// The losses that compare scores with a margin.

#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/index/index.ops.h"
#include "rushlight/ops/loss/loss.h"
#include "rushlight/ops/loss/loss.ops.h"
#include "rushlight/ops/pointwise/activations.ops.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/reduce/reduce.ops.h"
#include "rushlight/ops/reduce/scan.ops.h"

namespace rushlight {
namespace {

/// The scores of one sample or of a batch, as (samples, classes).
Tensor score_rows(const Tensor& scores, const Tensor& target) {
  check_floating(scores, "input");
  check_rank(scores, "input", 0, 2);
  check_dtype(target, "target", DType::Int64);
  Tensor rows = scores.dim() == 2 ? scores : reshape(scores, {1, scores.numel()});
  RL_CHECK(rows.size(1) > 0, "'input' {} must have at least one class", scores.sizes());
  return rows;
}

/// Whether a scalar loop beats the composites, which have more calls but use vectors.
bool suits_loop(const Tensor& scores, const Tensor& target, bool are_lists) {
  return may_run_directly(scores) && !target.is_cuda() &&
         scores.dtype() == compute_type(scores.dtype()) &&
         (scores.numel() <= 512 || (are_lists && scores.size(1) <= 16));
}

Tensor hinges_by_loop(const Tensor& scores, const Tensor& labels, double margin, bool are_lists) {
  return _direct_hinges(scores, labels, margin, are_lists,
                        is_recording() && scores.requires_grad())[0];
}

/// One row of `_direct_hinges`. `others` has room for a number for each class, and `slopes` may be
/// null.
template <class T>
T hinges_of_row(std::span<const T> scores, std::span<const int64_t> labels, T margin,
                int64_t* others, T* slopes) {
  const int64_t classes = std::ssize(scores);
  if (slopes) std::fill_n(slopes, classes, T{0});
  if (labels.empty()) return 0;
  for (int64_t c = 0; c < classes; ++c) others[c] = c;
  for (const int64_t label : labels) others[label] = -1;
  int64_t count = 0;
  for (int64_t c = 0; c < classes; ++c) {
    const int64_t other = others[c];
    others[count] = other;
    count += other >= 0;
  }
  const T share = 1 / static_cast<T>(classes);
  double total = 0;
  for (const int64_t label : labels) {
    const T offset = margin - scores[label];
    for (int64_t i = 0; i < count; ++i) total += std::max(offset + scores[others[i]], T{0});
    if (!slopes) continue;
    int64_t active = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int is_active = !(offset + scores[others[i]] <= 0);
      slopes[others[i]] += static_cast<T>(is_active) * share;
      active += is_active;
    }
    slopes[label] -= static_cast<T>(active) * share;
  }
  return static_cast<T>(total / static_cast<double>(classes));
}

}  // namespace

std::array<Tensor, 2> hinges_kernel(const Tensor& scores, const Tensor& labels, double margin,
                                    bool are_lists, bool with_slopes) {
  check_rank(scores, "input", 2);
  RL_CHECK(scores.is_floating() && scores.dtype() == compute_type(scores.dtype()),
           "'input' must be float32 or float64, but is {}", scores.dtype());
  check_dtype(labels, "target", DType::Int64);
  const int64_t samples = scores.size(0), classes = scores.size(1), width = are_lists ? classes : 1;
  RL_CHECK(labels.numel() == samples * width, "'target' {} does not fit 'input' {}", labels.sizes(),
           scores.sizes());
  const Reader values(scores.is_contiguous() ? scores : contiguous(scores)),
      lists(labels.is_contiguous() ? labels : contiguous(labels));
  std::array results{Tensor::allocate({samples}, scores.dtype()),
                     with_slopes ? Tensor::allocate(scores.sizes(), scores.dtype()) : Tensor()};
  const Writer losses(results[0], Writer::kFresh), slopes(results[1], Writer::kFresh);
  parallel_for(samples, grain_for(8 * classes * width), [&](int64_t begin, int64_t end) {
    SmallVector<int64_t, 64> others(classes, 0);
    visit_float(scores.dtype(), [&]<class T>(T) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t* list = lists.data<int64_t>() + row * width;
        int64_t length = width;
        for (int64_t i = width - 1; i >= 0; --i) {
          RL_CHECK_AS(Index, are_lists || (list[i] >= 0 && list[i] < classes),
                      "each target must be one of the {} classes, but one is {}", classes, list[i]);
          RL_CHECK(list[i] >= -1 && list[i] < classes,
                   "each target must be -1 or one of the {} classes", classes);
          length = list[i] < 0 ? i : length;
        }
        const T* first = values.data<T>() + row * classes;
        losses.data<T>()[row] = hinges_of_row<T>(
            {first, first + classes}, {list, list + length}, static_cast<T>(margin), others.data(),
            with_slopes ? slopes.data<T>() + row * classes : nullptr);
      }
    });
  });
  return results;
}

Tensor cosine_embedding_composite(const Tensor& input1, const Tensor& input2, const Tensor& target,
                                  double margin, std::string_view reduction) {
  check_rank(target, "target", 0, 1);
  check_rank(input1, "input1", target.dim() + 1);
  check_rank(input2, "input2", target.dim() + 1);
  const auto dot = [](const Tensor& a, const Tensor& b) { return sum(a * b, IntArray{-1}); };
  const Tensor cosine =
      dot(input1, input2) / sqrt((dot(input1, input1) + 1e-12) * (dot(input2, input2) + 1e-12));
  return reduce_loss(
      where(eq(target, 1), 1 - cosine, 0) + where(eq(target, -1), clamp_min(cosine - margin, 0), 0),
      reduction);
}

Tensor multi_margin_composite(const Tensor& self, const Tensor& target, int64_t p, double margin,
                              const Tensor& weight, std::string_view reduction) {
  RL_CHECK_AS(Value, p == 1 || p == 2, "'p' must be 1 or 2, but is {}", p);
  const Tensor scores = score_rows(self, target);
  RL_CHECK(target.dim() <= 1 && target.numel() == scores.size(0),
           "'target' {} must have one class for each sample of 'input' {}", target.sizes(),
           self.sizes());
  check_sizes(weight, "weight", {scores.size(1)});
  Tensor losses;
  if (p == 1 && suits_loop(scores, target, false)) {
    losses = hinges_by_loop(scores, target, margin, false);
  } else {
    const Tensor labels = reshape(target, {scores.size(0), 1}),
                 hinges = scatter(relu(margin - gather(scores, 1, labels) + scores), 1, labels,
                                  Scalar(0));
    losses = mean(p == 1 ? hinges : square(hinges), IntArray{1});
  }
  if (weight.defined()) losses = losses * index_select(weight, 0, target);
  return reduce_loss(target.dim() == 1 ? losses : view(losses, IntArray{}), reduction);
}

Tensor multilabel_margin_composite(const Tensor& self, const Tensor& target,
                                   std::string_view reduction) {
  const Tensor scores = score_rows(self, target);
  RL_CHECK(self.dim() == 2 ? target.sizes() == self.sizes()
                           : target.dim() <= 1 && target.numel() == self.numel(),
           "'target' {} must have the shape of 'input' {}", target.sizes(), self.sizes());
  const auto reduced = [&](const Tensor& losses) {
    return reduce_loss(self.dim() == 2 ? losses : view(losses, IntArray{}), reduction);
  };
  if (suits_loop(scores, target, true)) return reduced(hinges_by_loop(scores, target, 1, true));
  const int64_t classes = scores.size(1);
  const Tensor all = reshape(target, scores.sizes());
  RL_CHECK(!any(logical_or(lt(all, -1), ge(all, classes))).item().to<bool>(),
           "each target must be -1 or one of the {} classes", classes);
  // Only as many columns as the longest list, since each is compared with every class.
  const Tensor in_list = eq(cumsum(lt(all, 0), 1), 0);
  const auto longest = sum(any(in_list, IntArray{0})).item().to<int64_t>();
  const Tensor counts = narrow(in_list, 1, 0, longest),
               labels = where(counts, narrow(all, 1, 0, longest), 0),
               is_other =
                   eq(scatter_add_(zeros_like(all), 1, labels, cast(counts, DType::Int64)), 0);
  const Tensor hinges = relu(unsqueeze(1 - gather(scores, 1, labels), 2) + unsqueeze(scores, 1)),
               pairs = logical_and(unsqueeze(counts, 2), unsqueeze(is_other, 1));
  return reduced(sum(where(pairs, hinges, 0), IntArray{1, 2}) / classes);
}

}  // namespace rushlight
