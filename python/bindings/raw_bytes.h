// Moving a tensor's bytes to and from files, with the checksum that zip archives keep of them.
#pragma once

#include "tensor_object.h"

namespace rushlight::python {

void bind_raw_bytes(nb::module_& module);

}  // namespace rushlight::python
