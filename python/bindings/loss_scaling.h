// What `GradScaler` does to all the gradients at once.
#pragma once

#include "tensor_object.h"

namespace rushlight::python {

void bind_loss_scaling(nb::module_& module);

}  // namespace rushlight::python
