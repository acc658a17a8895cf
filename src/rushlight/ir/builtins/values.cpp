// What applies to values of any type, and what reaches outside the program.

#include "rushlight/core/grad_mode.h"
#include "rushlight/core/seeding.h"
#include "rushlight/ir/builtins/tables.h"
#include "rushlight/ops/autocast.h"

namespace rushlight::ir {
namespace {

Datum print(Operands a) {
  std::string text;
  for (size_t i = 2; i < a.size(); ++i) text += (i > 2 ? a[0].str() : "") + to_string(a[i]);
  host().print(text + a[1].str());
  return {};
}

Datum guard(Operands a) {
  const bool both_nan =
      a[0].is_number() && a[1].is_number() && !equals(a[0], a[0]) && !equals(a[1], a[1]);
  RL_CHECK(both_nan || equals(a[0], a[1]), "{}: it was {} when it was traced, and is {} now",
           a[2].str(), to_repr(a[1]), to_repr(a[0]));
  return {};
}

Datum make_device(Operands a) {
  if (a[0].is(Datum::Tag::Device)) return a[0];
  if (a[0].is_integer()) return Device::parse(format("cuda:{}", a[0]));
  return Device::parse(a.size() == 1 || a[1].is_none() ? a[0].str() : format("{}:{}", a[0], a[1]));
}

Datum autocast_mode(Operands a) {
  const std::optional<DType> dtype = autocast_state[Device::parse(a[0].str()).type];
  return dtype ? Datum(*dtype) : Datum();
}

constexpr uint8_t kMayRaise = Builtin::kMayRaise, kHasEffect = Builtin::kHasEffect;
constexpr const char* kRelation = "(Any, Any) -> bool";
constexpr const char* kOrder = "(str, str) -> bool; (seq[Any], seq[Any]) -> bool";

// clang-format off
constexpr Builtin kTable[] = {
    // Python's `==` on a tensor is the operator `eq`; here tensors of one element are compared.
    {"value.eq", kRelation, [](Operands a) { return Datum(equals(a[0], a[1])); }},
    {"value.ne", kRelation, [](Operands a) { return Datum(!equals(a[0], a[1])); }},
    {"value.lt", kOrder, [](Operands a) { return Datum(std::is_lt(compare(a[0], a[1]))); }, kMayRaise},
    {"value.le", kOrder, [](Operands a) { return Datum(std::is_lteq(compare(a[0], a[1]))); }, kMayRaise},
    {"value.gt", kOrder, [](Operands a) { return Datum(std::is_gt(compare(a[0], a[1]))); }, kMayRaise},
    {"value.ge", kOrder, [](Operands a) { return Datum(std::is_gteq(compare(a[0], a[1]))); }, kMayRaise},
    {"value.is_", kRelation, [](Operands a) { return Datum(a[0].is_same(a[1])); }},
    {"value.is_not", kRelation, [](Operands a) { return Datum(!a[0].is_same(a[1])); }},
    {"value.bool", "(Any) -> bool", [](Operands a) { return Datum(is_true(a[0])); }},
    {"value.not_", "(Any) -> bool", [](Operands a) { return Datum(!is_true(a[0])); }},
    {"value.str", "(Any) -> str", [](Operands a) { return Datum(to_string(a[0])); }},
    {"value.repr", "(Any) -> str", [](Operands a) { return Datum(to_repr(a[0])); }},
    // Of the actual value, the one that a trace froze, and what it is.
    {"value.guard", "(Any, Any, str) -> None", guard, kMayRaise},
    // Of `sep`, `end` and the values.
    {"host.print", "(str, str, *Any) -> None", print, kHasEffect},
    {"host.warn", "(str) -> None", [](Operands a) { return host().warn(a[0].str()), Datum(); }, kHasEffect},
    {"host.is_grad_enabled", "() -> bool", [](Operands) { return Datum(grad_enabled); }, kHasEffect},
    {"host.get_default_dtype", "() -> dtype", [](Operands) { return Datum(default_dtype()); }, kHasEffect},
    {"host.manual_seed", "(int) -> None", [](Operands a) { return seed_generators(a[0].to_int()), Datum(); }, kHasEffect},
    {"host.autocast", "(str) -> dtype | None", autocast_mode, kHasEffect},
    {"future.wait", "(Future[T]) -> T", [](Operands a) { return a[0].future().wait(); }, kHasEffect},
    {"device.make", "(str | device | int) -> device; (str, int | None) -> device", make_device, kMayRaise},
    {"device.type", "(device) -> str", [](Operands a) { return Datum(to_string(a[0].to_device().type)); }},
    {"device.index", "(device) -> int | None", [](Operands a) { return a[0].to_device().index < 0 ? Datum() : Datum(int{a[0].to_device().index}); }},
    {"dtype.is_floating_point", "(dtype) -> bool", [](Operands a) { return Datum(is_floating(a[0].to_dtype())); }},
    {"dtype.promote_types", "(dtype, dtype) -> dtype", [](Operands a) { return Datum(promote_types(a[0].to_dtype(), a[1].to_dtype())); }},
    {"dtype.itemsize", "(dtype) -> int", [](Operands a) { return Datum(element_size(a[0].to_dtype())); }},
};
// clang-format on

}  // namespace

std::span<const Builtin> value_builtins() { return kTable; }

}  // namespace rushlight::ir
