// ONNX computes shapes with tensor operators. Where the operands are sizes, ints do the same
// without a tensor, and keep the length of a shape, and so the rank of a result, known.
#include "rushlight/onnx/import/call.h"

namespace rushlight::onnx::importing {
namespace {

using Result = std::optional<Int>;

struct Formula {
  std::string_view op_type;
  Result (*compute)(Int a, Int b);
};

/// ONNX's division truncates, and its remainders have two signs. All agree on natural numbers.
bool divides_plainly(Int a, Int b) { return a.is_natural() && b.is_natural() && !b.is(0); }

constexpr Formula kFormulas[] = {
    {"Add", [](Int a, Int b) -> Result { return a + b; }},
    {"Sub", [](Int a, Int b) -> Result { return a - b; }},
    {"Mul", [](Int a, Int b) -> Result { return a * b; }},
    {"Min", [](Int a, Int b) -> Result { return least(a, b); }},
    {"Max", [](Int a, Int b) -> Result { return greatest(a, b); }},
    {"Div",
     [](Int a, Int b) -> Result {
       if (b.is_constant() && b.value > 0) return truncate_divide(a, b.value);
       return divides_plainly(a, b) ? Result(floor_divide(a, b)) : std::nullopt;
     }},
    {"Mod",
     [](Int a, Int b) -> Result {
       return divides_plainly(a, b) ? Result(a - floor_divide(a, b) * b) : std::nullopt;
     }},
    {"Equal",
     [](Int a, Int b) -> Result {
       const Int answer = is_equal(a, b);
       return answer.is_constant() ? Result(answer) : std::nullopt;
     }},
};

/// Inputs that are integer scalars or vectors with known elements, broadcast to one length.
struct Operands {
  bool add(Symbol input) {
    if ((input.dtype() != DType::Int64 && input.dtype() != DType::Int32) ||
        input.known_rank() > 1 || (input->data.defined() && input->data.numel() > kMaxDims))
      return false;
    const std::optional<Ints> known = known_ints(input);
    if (!known || (known->size() != 1 && length != 1 && known->size() != length)) return false;
    if (known->size() != 1) length = known->size();
    rank = std::max(rank, input.rank());
    lists.push_back(*known);
    return true;
  }

  Int at(size_t input, size_t index) const {
    return lists[input][lists[input].size() == 1 ? 0 : index];
  }

  std::vector<Ints> lists;
  size_t length = 1;
  int64_t rank = 0;
};

}  // namespace

Symbol try_size_arithmetic(const Call& node) {
  if (std::ranges::none_of(node.inputs, [](Symbol input) { return input && input->elements; }))
    return {};
  const std::string& op_type = node.node.op_type;
  if (op_type == "ReduceProd" && node.inputs.size() == 1 && node[0].rank() <= 1 &&
      !node.flag("noop_with_empty_axes"))
    return integers({product(ints(node[0]))}, node.flag("keepdims", true) ? node[0].rank() : 0,
                    node[0].dtype());

  const Formula* formula = std::ranges::find(kFormulas, op_type, &Formula::op_type);
  const bool chooses = op_type == "Where" && node[0].is_constant();
  if (!chooses && (formula == std::end(kFormulas) || node.inputs.size() != 2)) return {};
  Operands operands;
  for (size_t i = 0; i < (chooses ? 3 : 2); ++i)
    if (!operands.add(chooses && i == 0 ? cast(node[0], DType::Int64) : node[i])) return {};
  Ints results;
  for (size_t i = 0; i < operands.length; ++i) {
    const Result result = chooses ? operands.at(operands.at(0, i).is(0) ? 2 : 1, i)
                                  : formula->compute(operands.at(0, i), operands.at(1, i));
    if (!result) return {};
    results.push_back(*result);
  }
  return integers(results, operands.rank, op_type == "Equal" ? DType::Bool : node[1].dtype());
}

}  // namespace rushlight::onnx::importing
