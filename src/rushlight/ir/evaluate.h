#pragma once

#include "rushlight/ir/operators.h"

namespace rushlight::ir {

/// Whether `evaluate` takes the node: it has no blocks, and is no Call or Fork.
bool is_simple(const Node& node);

/// Whether a Builtin node could put a container inside itself, which `evaluate` refuses.
bool may_make_cycle(const Node& node);

/// Runs one simple node. Errors do not have its location yet.
void evaluate(const Node& node, Operands inputs, std::span<Datum> outputs);
std::vector<Datum> evaluate(const Node& node, std::span<const Datum> inputs);

/// The second half of evaluating an Operator node, for callers that keep converted `arguments`.
void call_operator(const Node& node, const Schema& schema, Arguments arguments, Operands inputs,
                   std::span<Datum> outputs);

}  // namespace rushlight::ir
