#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "rushlight/base/allocator.h"
#include "rushlight/base/error.h"
#include "rushlight/base/file.h"
#include "rushlight/base/machine.h"
#include "rushlight/base/sanitizers.h"
#include "rushlight/base/scratch.h"
#include "rushlight/base/thread_pool.h"

namespace {
bool is_proc_hidden = false;
}

/// Stands in for the C library's. Without /proc, as without O_TMPFILE, a draft has to have a name.
extern "C" [[gnu::visibility("default")]] int access(const char* name, int type) noexcept {
  const bool is_hidden = is_proc_hidden && std::string_view(name).starts_with("/proc");
  return faccessat(AT_FDCWD, is_hidden ? "" : name, type, 0);
}

namespace rushlight {
namespace {

int64_t parallel_sum(int64_t count) {
  std::atomic<int64_t> sum = 0;
  parallel_for(count, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) sum += i;
  });
  return sum;
}

TEST(ThreadPool, ServesSeveralCallers) {
  set_thread_count(4);
  std::vector<std::jthread> callers;
  callers.reserve(20);
  for (int i = 0; i < 20; ++i) {
    callers.emplace_back([] {
      for (int64_t n = 0; n < 100; ++n) EXPECT_EQ(parallel_sum(n), n * (n - 1) / 2);
    });
  }
}

TEST(ThreadPool, NestsAndRethrows) {
  set_thread_count(3);
  parallel_tasks(5, [](int64_t) { EXPECT_EQ(parallel_sum(10), 45); });
  EXPECT_THROW(parallel_tasks(9, [](int64_t i) { RL_CHECK(i != 7, "seven"); }), Error);
  EXPECT_EQ(parallel_sum(100), 4950);
}

TEST(ThreadPool, SurvivesFork) {
  set_thread_count(3);
  ASSERT_EQ(parallel_sum(1000), 499500);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const Allocation memory(1 << 20);
    _exit(parallel_sum(1000) == 499500 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Machine, TakesTheTightestQuotaOfEitherCgroupVersion) {
  const std::string root = testing::TempDir() + "cgroup" + std::to_string(getpid());
  std::filesystem::create_directories(root + "/pod/job");
  std::filesystem::create_directories(root + "/cpu/old");
  std::ofstream(root + "/pod/job/cpu.max") << "max 100000\n";
  EXPECT_TRUE(std::isinf(cgroup_cpu_quota(root, "/pod/job")));
  std::ofstream(root + "/pod/cpu.max") << "250000 100000\n";
  EXPECT_EQ(cgroup_cpu_quota(root, "/pod/job"), 2.5);
  std::ofstream(root + "/cpu/old/cpu.cfs_quota_us") << "50000\n";
  std::ofstream(root + "/cpu/old/cpu.cfs_period_us") << "100000\n";
  EXPECT_EQ(cgroup_cpu_quota(root, "/old"), 0.5);
  std::filesystem::remove_all(root);
}

TEST(Allocator, KeepsBlocksApartAndMergesThemAgain) {
  empty_cache();
  const MemoryStats before = memory_stats();
  {
    std::mt19937 random(1);
    std::vector<Allocation> live(32);
    for (int step = 0; step < 2000; ++step) {
      const auto slot = static_cast<uint8_t>(random() % live.size());
      const uint8_t* old = live[slot].data<uint8_t>();
      ASSERT_EQ(std::count(old, old + live[slot].bytes(), slot), live[slot].bytes());
      live[slot] = Allocation(random() % 200000);
      ASSERT_EQ(reinterpret_cast<uintptr_t>(live[slot].data()) % kAlignment, 0);
      std::memset(live[slot].data(), slot, live[slot].bytes());
    }
  }
  empty_cache();
  EXPECT_EQ(memory_stats().allocated_bytes, before.allocated_bytes);
  EXPECT_EQ(memory_stats().reserved_bytes, before.reserved_bytes);
}

TEST(Allocator, RefusesTheImpossible) {
  EXPECT_THROW(Allocation{size_t{1} << 50}, Error);
  EXPECT_THROW(Allocation{SIZE_MAX}, Error);
}

TEST(Scratch, IsReusedPoisonedAndDistinctWhenNested) {
  const float* first = nullptr;
  {
    const Scratch<float> outer(100), inner(100);
    EXPECT_NE(outer.data(), inner.data());
    outer[99] = 1;
    first = outer.data();
  }
  const Scratch<float> again(100);
  if (!kAddressSanitizer) {
    EXPECT_EQ(again.data(), first);
  }
  EXPECT_TRUE(std::isnan(again[99]));
}

void check_replacing(bool has_named_drafts) {
  namespace fs = std::filesystem;
  const fs::path folder = testing::TempDir() + "replaced" + std::to_string(getpid());
  fs::create_directories(folder);
  is_proc_hidden = has_named_drafts;
  replace_file(folder / "file", [&](ByteSink write) {
    write("first");
    EXPECT_FALSE(fs::exists(folder / "file") || (has_named_drafts && fs::is_empty(folder)));
  });
  fs::permissions(folder / "file", fs::perms::owner_read);
  fs::create_symlink("file", folder / "link");
  replace_file(folder / "link", [](ByteSink write) { write("sec"), write("ond"); });
  const auto give_up = [](ByteSink write) {
    write("third"), fail(ErrorKind::OS, "the disk is full");
  };
  EXPECT_THROW(replace_file(folder / "file", give_up), Error);
  EXPECT_EQ(InputFile(folder / "file").start(100), "second");
  EXPECT_EQ(fs::status(folder / "file").permissions(), fs::perms::owner_read);
  EXPECT_EQ(fs::remove_all(folder), 3);
  is_proc_hidden = false;
}

TEST(File, IsReplacedThroughItsLinkOrLeftWhole) { check_replacing(false); }
TEST(File, IsReplacedWhereDraftsNeedAName) { check_replacing(true); }

}  // namespace
}  // namespace rushlight
