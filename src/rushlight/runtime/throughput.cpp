#include "rushlight/runtime/throughput.h"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <numeric>
#include <thread>

#include "rushlight/core/grad_mode.h"
#include "rushlight/ops/autocast.h"

namespace rushlight {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kMaxCallers = 1024;
constexpr std::chrono::milliseconds kPollInterval{50};

class Measurement {
 public:
  Measurement(FunctionRef<void(int64_t)> call, const ThroughputOptions& options)
      : call_(call), options_(options) {}

  Throughput run() {
    std::vector<std::thread> callers;
    try {
      for (int i = 0; i < options_.callers; ++i) callers.emplace_back(&Measurement::serve, this);
      await_callers(warm_);
      if (options_.before_timing && !failed_) options_.before_timing();
      announce([&] { is_timing_ = true; });
      await_callers(finished_);
    } catch (...) {
      keep_error();
    }
    for (std::thread& caller : callers) caller.join();
    if (error_) std::rethrow_exception(error_);
    std::ranges::sort(latencies_);
    return {Seconds(end_ - start_).count(), std::move(latencies_)};
  }

 private:
  void serve() noexcept {
    grad_enabled = grad_enabled_;
    autocast_state = autocast_;
    try {
      for (int64_t i = 0; i < options_.warmup_calls && !failed_; ++i) call_(i);
      announce([&] { ++warm_; });
      {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return is_timing_ || failed_; });
      }
      time_calls();
    } catch (...) {
      keep_error();
    }
  }

  void time_calls() {
    std::vector<double> latencies;
    const Clock::time_point start = Clock::now();
    Clock::time_point now = start;
    // A caller takes a few numbers at a time, as a contended counter would slow the shortest calls.
    const int64_t stride = 1 + options_.calls / (256 * int64_t{options_.callers});
    for (int64_t number = 0, end = 0; !failed_; ++number) {
      if (number == end) end = (number = next_.fetch_add(stride)) + stride;
      if (number >= options_.calls) break;
      call_(number);
      const Clock::time_point before = std::exchange(now, Clock::now());
      latencies.push_back(Seconds(now - before).count());
    }
    announce([&] {
      latencies_.insert(latencies_.end(), latencies.begin(), latencies.end());
      start_ = std::min(start_, start);
      if (!latencies.empty()) end_ = std::max(end_, now);
      ++finished_;
    });
  }

  void await_callers(const int& count) {
    for (;;) {
      std::unique_lock lock(mutex_);
      if (changed_.wait_for(lock, kPollInterval,
                            [&] { return count == options_.callers || failed_; }))
        return;
      lock.unlock();
      if (options_.poll) options_.poll();
    }
  }

  void announce(FunctionRef<void()> change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }

  void keep_error() {
    announce([&] {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    });
  }

  alignas(64) std::atomic<int64_t> next_ = 0;
  alignas(64) std::atomic<bool> failed_ = false;
  FunctionRef<void(int64_t)> call_;
  const ThroughputOptions& options_;
  bool grad_enabled_ = grad_enabled;
  AutocastState autocast_ = autocast_state;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  int warm_ = 0, finished_ = 0;
  bool is_timing_ = false;
  std::exception_ptr error_;
  std::vector<double> latencies_;
  Clock::time_point start_ = Clock::time_point::max(), end_;
};

}  // namespace

double Throughput::mean_latency() const {
  return std::accumulate(latencies.begin(), latencies.end(), 0.0) /
         static_cast<double>(latencies.size());
}

double Throughput::latency_percentile(double percent) const {
  RL_CHECK_AS(Value, percent >= 0 && percent <= 100,
              "a percentile must be from 0 to 100, but is {}", percent);
  const double rank = std::ceil(percent * static_cast<double>(latencies.size()) / 100);
  return latencies.at(static_cast<size_t>(std::max(rank, 1.0)) - 1);
}

Throughput measure_throughput(FunctionRef<void(int64_t)> call, const ThroughputOptions& options) {
  RL_CHECK_AS(Value, options.callers >= 1 && options.callers <= kMaxCallers,
              "the number of calling threads must be from 1 to {}, but is {}", kMaxCallers,
              options.callers);
  RL_CHECK_AS(Value, options.warmup_calls >= 0,
              "the number of warm-up calls cannot be negative, but is {}", options.warmup_calls);
  RL_CHECK_AS(Value, options.calls >= 1, "the number of timed calls must be positive, but is {}",
              options.calls);
  return Measurement(call, options).run();
}

}  // namespace rushlight
