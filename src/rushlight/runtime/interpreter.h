// Runs functions. It never takes the GIL itself, records gradients as eager mode does, and may be
// called from many threads at once.
#pragma once

#include "rushlight/ir/module.h"

namespace rushlight {

/// Missing arguments take their defaults. A wrong count or type is an error that names the
/// parameter; other errors quote the source line.
ir::Datum run(const ir::Function& function, std::vector<ir::Datum> arguments);

/// Whether `run` may change a list or a dict among the arguments.
bool writes_containers(const ir::Function& function);

/// The graph that `run` executes: inlined, simplified and fused.
const ir::Graph& executed_graph(const ir::Function& function);

/// A copy of a value that running programs may be changing, such as a slot's. Tensors are shared.
ir::Datum snapshot(const ir::Datum& value);

}  // namespace rushlight
