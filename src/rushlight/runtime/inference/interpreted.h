#pragma once

#include "rushlight/ir/graph.h"
#include "rushlight/runtime/inference/recorder.h"

namespace rushlight::inference {

/// Adds a step that calls the node's operator as eager mode would, so that one which has no layer
/// does not cost the rest of its group their plan. The operator is tried on zeros, to learn what it
/// gives. That must be one new float32 tensor, whose placeholder is returned.
Tensor add_interpreted(Recorder& recorder, const ir::Node& node, ir::Operands inputs);

}  // namespace rushlight::inference
