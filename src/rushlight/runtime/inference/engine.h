// Note [The inference engine]
// A group of nodes is *planned* once for each shape of its inputs (planner.h). Its nodes run on
// placeholders, tensors that have sizes and strides but no values, so all the operators' own
// checks, size rules and views apply as in eager mode. The primitives that they come down to are
// intercepted, and recorded as steps between regions of memory (lowering.h). Steps are then fused
// (fusion.h), and the regions packed into one arena (memory.h). A run only calls the steps' kernels
// (plan.h).
//
// An operator that needs values becomes a step that calls it (interpreted.h). Whatever else cannot
// be planned, a mistake in the program included, leaves the group to the interpreter, which gives
// the eager result or the eager error.
#pragma once

#include "rushlight/ir/graph.h"

namespace rushlight::inference {

/// `graph` has a parameter for each of the group's inputs, and a result for each of its outputs.
std::shared_ptr<const ir::Native> make_engine(ir::Graph graph);

}  // namespace rushlight::inference
