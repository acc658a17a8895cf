#include "arrays.h"
#include "autograd.h"
#include "constants.h"
#include "cuda.h"
#include "distributed.h"
#include "loss_scaling.h"
#include "model_files.h"
#include "onnx_export.h"
#include "overloads.h"
#include "programs.h"
#include "raw_bytes.h"
#include "script.h"
#include "sequences.h"
#include "settings.h"
#include "storage.h"
#include "throughput.h"
#include "tracing.h"

NB_MODULE(_C, module) {
  using namespace rushlight::python;
  nb::set_leak_warnings(false);  // The constants and the operators live as long as the process.
  bind_errors(module);
  bind_tensor(module);
  bind_constants(module);
  bind_operators(module);
  bind_arrays(module);
  bind_autograd(module);
  bind_settings(module);
  bind_cuda(module);
  bind_storage(module);
  bind_raw_bytes(module);
  bind_loss_scaling(module);
  bind_programs(module);
  bind_onnx_export(module);
  bind_model_files(module);
  bind_script(module);
  bind_distributed(module);
  bind_tracing(module);
  bind_throughput(module);
  module.def(
      "_tensor_from_data",
      [](nb::handle data, nb::handle dtype) {
        RL_CHECK_AS(Type, dtype.is_none() || to_dtype(dtype), "'dtype' must be a dtype, not {}",
                    Py_TYPE(dtype.ptr())->tp_name);
        return tensor_from_data(data, to_dtype(dtype));
      },
      nb::arg().none(), nb::arg().none());
}
