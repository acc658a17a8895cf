// For plain loops that the compiler vectorises, where Highway's copy for every instruction set
// would be too much code.
#pragma once

#include "rushlight/base/config.h"
#include "rushlight/cpu/instruction_set.h"

namespace rushlight::cpu {

#ifdef __x86_64__
template <class Loops>
[[gnu::target("avx2,bmi2"), gnu::flatten]] void run_with_avx2(const Loops& loops) {
  const Loops own = loops;  // A copy whose captures the loops' stores cannot alias.
  own();
}

/// Few processors lack AVX2, so this copy is compiled for size.
template <class Loops>
[[gnu::cold, gnu::noinline, gnu::flatten]] void run_without_avx2(const Loops& loops) {
  loops();
}
#endif

/// Calls `loops()`, in a copy compiled for AVX2 if the instruction set includes that. Both copies
/// give the same bits. What `loops` calls out of line stays in the baseline instruction set.
template <class Loops>
void run_widely(const Loops& loops) {
#ifdef __x86_64__
  // The inference-only library refuses a processor without AVX2 as it finds the instruction set.
  instruction_set() == "baseline" && !kInferenceOnly ? run_without_avx2(loops)
                                                     : run_with_avx2(loops);
#else
  loops();
#endif
}

}  // namespace rushlight::cpu
