// Connectionist temporal classification (Graves and others, 2006). The forward recursion is
// recorded step by step, so the gradient is exact for any input, normalised or not.

#include <cmath>

#include "rushlight/core/access.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/index/index.ops.h"
#include "rushlight/ops/loss/loss.h"
#include "rushlight/ops/loss/loss.ops.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/pointwise/math.ops.h"
#include "rushlight/ops/reduce/reduce.ops.h"
#include "rushlight/ops/reduce/scan.ops.h"
#include "rushlight/ops/resample/resample.ops.h"
#include "rushlight/ops/shape/join.ops.h"

namespace rushlight {
namespace {

constexpr double kImpossible = -HUGE_VAL;

/// The lengths as a column on the device, and the greatest.
std::pair<Tensor, int64_t> checked_lengths(const Tensor& lengths, const char* name,
                                           const Tensor& log_probs) {
  RL_CHECK(category(lengths.dtype()) == 1 && lengths.numel() == log_probs.size(1),
           "'{}' must hold an integer for each of the {} samples, but is {} {}", name,
           log_probs.size(1), lengths.dtype(), lengths.sizes());
  const Tensor column = cast(reshape(lengths, {-1, 1}), DType::Int64);
  int64_t least = 0, greatest = 0;
  if (may_run_directly(column)) {
    const Reader reader(column);
    for (int64_t i = 0; i < column.numel(); ++i) {
      const int64_t length = reader.data<int64_t>()[i * column.stride(0)];
      least = std::min(least, length);
      greatest = std::max(greatest, length);
    }
  } else {
    least = amin(column).item().to<int64_t>();
    greatest = amax(column).item().to<int64_t>();
  }
  RL_CHECK(least >= 0, "'{}' must not be negative", name);
  return {to(column, log_probs.device()), greatest};
}

/// The targets as (samples, longest), padded with blanks.
Tensor padded_targets(const Tensor& targets, const Tensor& lengths, int64_t longest,
                      int64_t blank) {
  check_rank(targets, "targets", 1, 2);
  const Tensor labels = to(targets, lengths.device(), DType::Int64),
               places = arange(longest, DType::Int64, lengths.device()),
               is_label = lt(places, lengths);
  RL_CHECK(targets.dim() == 1 ? sum(lengths).item().to<int64_t>() == targets.size(0)
                              : targets.size(0) == lengths.size(0) && targets.size(1) >= longest,
           "'targets' {} does not fit 'target_lengths'", targets.sizes());
  if (targets.dim() == 2) return where(is_label, narrow(labels, 1, 0, longest), blank);
  const Tensor index = where(is_label, cumsum(lengths, 0) - lengths + places, 0);
  return where(is_label, _index(labels, {index}), blank);
}

/// The losses as a column, by operators that record their derivatives and run on any device.
Tensor losses_by_steps(const Tensor& batch, const Tensor& labels, const Tensor& frames,
                       const Tensor& lengths, int64_t steps, int64_t blank) {
  // The states are the labels, with a blank before, between and after them.
  const int64_t samples = batch.size(1), width = 2 * labels.size(1) + 1;
  const Tensor states = new_full(lengths, {samples, width}, blank);
  copy_(_slice(states, 1, 1, {}, 2), labels);
  const Tensor nowhere = new_full(batch, {samples, 2}, kImpossible),
               two_back = narrow(cat({new_full(states, {samples, 2}, -1), states}, 1), 1, 0, width),
               skip = where(ne(states, two_back), new_zeros(batch, {}), kImpossible);
  // What lies past the end of an input may be anything, and must not reach the gradient.
  const Tensor times = view(arange(steps, DType::Int64, batch.device()), {steps, 1, 1}),
               emissions = where(lt(times, frames),
                                 gather(batch, 2, expand(states, {steps, samples, width})), 0);

  // Each row has two impossible states in front, so that the shifted rows are views.
  std::vector<Tensor> alphas{new_full(batch, {samples, width + 2}, kImpossible)};
  zero_(select(alphas[0], 1, 2));
  for (const Tensor& emission : unbind(emissions)) {
    const auto back = [&](int64_t count) { return narrow(alphas.back(), 1, 2 - count, width); };
    alphas.push_back(cat({nowhere, _log_sum(back(0), back(1), back(2) + skip) + emission}, 1));
  }
  const Tensor all = stack(alphas),
               rows = view(arange(samples, DType::Int64, batch.device()), {-1, 1});
  return -_log_sum(_index(all, {frames, rows, 2 * lengths + 1}),
                   _index(all, {frames, rows, 2 * lengths + 2}), kImpossible);
}

double log_sum(double a, double b, double c) {
  // The sum in place of a maximum of minus infinity keeps a NaN.
  const double shift = std::max({a, b, c});
  if (shift == kImpossible) return a + b + c;
  const auto share = [&](double term) { return term == kImpossible ? 0 : std::exp(term - shift); };
  return shift + std::log(share(a) + share(b) + share(c));
}

/// The same with no derivative, on the CPU.
Tensor losses_by_loop(const Tensor& batch, const Tensor& labels, const Tensor& frames,
                      const Tensor& lengths, int64_t blank) {
  const Reader scores(batch), all_labels(labels), frame_counts(frames), label_counts(lengths);
  Tensor losses = Tensor::allocate(lengths.sizes(), batch.dtype());
  const Writer writer(losses, Writer::kFresh);
  for (int64_t n = 0; n < batch.size(1); ++n) {
    // Two impossible states stand in front.
    const int64_t end = 2 * label_counts.data<int64_t>()[n * lengths.stride(0)] + 3;
    SmallVector<int64_t, 32> states(end, blank);
    for (int64_t s = 3; s < end; s += 2) {
      states[s] = all_labels.data<int64_t>()[n * labels.stride(0) + (s / 2 - 1) * labels.stride(1)];
      RL_CHECK_AS(Index, states[s] >= 0 && states[s] < batch.size(2),
                  "each target must be one of the {} classes, but one is {}", batch.size(2),
                  states[s]);
    }
    SmallVector<double, 32> alphas(end, kImpossible);
    alphas[2] = 0;
    visit_float(batch.dtype(), [&]<class T>(T) {
      const int64_t stride = batch.stride(2);
      for (int64_t t = 0; t < frame_counts.data<int64_t>()[n * frames.stride(0)]; ++t) {
        const T* frame = scores.data<T>() + t * batch.stride(0) + n * batch.stride(1);
        for (int64_t s = end - 1; s >= 2; --s) {
          const double skipped = states[s] == states[s - 2] ? kImpossible : alphas[s - 2];
          alphas[s] = log_sum(alphas[s], alphas[s - 1], skipped) + frame[states[s] * stride];
        }
      }
      writer.data<T>()[n] = static_cast<T>(-log_sum(alphas[end - 1], alphas[end - 2], kImpossible));
    });
  }
  return losses;
}

}  // namespace

Tensor ctc_composite(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                     const Tensor& target_lengths, int64_t blank, std::string_view reduction,
                     bool zero_infinity) {
  check_floating(log_probs, "log_probs");
  check_rank(log_probs, "log_probs", 2, 3);
  const Tensor batch = widen(log_probs.dim() == 3 ? log_probs : unsqueeze(log_probs, 1));
  RL_CHECK(batch.numel() > 0, "'log_probs' {} must not be empty", log_probs.sizes());
  RL_CHECK(blank >= 0 && blank < batch.size(2), "'blank' ({}) must be one of the {} classes", blank,
           batch.size(2));
  const auto [frames, steps] = checked_lengths(input_lengths, "input_lengths", batch);
  const auto [lengths, longest] = checked_lengths(target_lengths, "target_lengths", batch);
  RL_CHECK(steps <= batch.size(0), "'input_lengths' reaches {}, but 'log_probs' {} is shorter",
           steps, log_probs.sizes());

  const int64_t samples = batch.size(1);
  const Tensor labels = padded_targets(targets, lengths, longest, blank);
  // A step of the recorded recursion costs as much as this many states of the scalar one.
  constexpr int64_t kFewStates = 128;
  const bool suits_loop = may_run_directly(batch) && !(is_recording() && batch.requires_grad()) &&
                          samples * (2 * longest + 1) <= kFewStates;
  Tensor losses = suits_loop ? losses_by_loop(batch, labels, frames, lengths, blank)
                             : losses_by_steps(batch, labels, frames, lengths, steps, blank);
  if (zero_infinity) losses = where(isinf(losses), 0, losses);
  if (reduction == "mean") losses = losses / clamp_min(lengths, 1);
  losses = log_probs.dim() == 3 ? view(losses, {samples}) : view(losses, IntArray{});
  return cast(reduce_loss(losses, reduction), log_probs.dtype());
}

}  // namespace rushlight
