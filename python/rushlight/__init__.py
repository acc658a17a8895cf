"""A small, fast deep-learning framework with PyTorch's Python API: `import rushlight as torch`."""

import builtins
from math import e as e, inf as inf, nan as nan, pi as pi
from typing import TYPE_CHECKING

from rushlight import _C, _names, _tensor as _tensor, autograd as autograd
from rushlight._C import *
from rushlight._C import _mkldnn as _mkldnn
from rushlight._creation import *
from rushlight._nnpack import *
from rushlight._size import Size as Size
from rushlight._tensor import nonzero as nonzero
from rushlight._type_info import *
from rushlight.autograd import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from rushlight.autograd.grad_mode import (
    is_inference as is_inference,
    is_inference_mode_enabled as is_inference_mode_enabled,
)
from rushlight.functional import *
from rushlight.random import *

__version__ = "0.1.0"

short, int, long = _C.int16, _C.int32, _C.int64
half, float, double = _C.float16, _C.float32, _C.float64
newaxis = None


def is_tensor(obj: object) -> builtins.bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, _C.Tensor)


if TYPE_CHECKING:
    from rushlight import (
        accelerator as accelerator,
        amp as amp,
        backends as backends,
        compiler as compiler,
        cpu as cpu,
        cuda as cuda,
        distributed as distributed,
        distributions as distributions,
        export as export,
        fx as fx,
        hub as hub,
        jit as jit,
        linalg as linalg,
        multiprocessing as multiprocessing,
        nn as nn,
        optim as optim,
        overrides as overrides,
        profiler as profiler,
        safetensors as safetensors,
        serialization as serialization,
        special as special,
        testing as testing,
        utils as utils,
        version as version,
        vision as vision,
    )
    from rushlight._decompositions import (
        cholesky as cholesky,
        cholesky_solve as cholesky_solve,
        det as det,
        logdet as logdet,
        slogdet as slogdet,
    )
    from rushlight._legacy import *
    from rushlight._older_linalg import pca_lowrank as pca_lowrank, qr as qr, svd as svd
    from rushlight._printing import set_printoptions as set_printoptions
    from rushlight._sequences import *
    from rushlight._settings import *
    from rushlight._solvers import (
        inverse as inverse,
        matrix_power as matrix_power,
        pinverse as pinverse,
    )
    from rushlight._symbolic import (
        sym_float as sym_float,
        sym_int as sym_int,
        sym_max as sym_max,
        sym_min as sym_min,
    )
    from rushlight.amp import (
        GradScaler as GradScaler,
        autocast as autocast,
        get_autocast_dtype as get_autocast_dtype,
        is_autocast_enabled as is_autocast_enabled,
    )
    from rushlight.compiler import compile as compile
    from rushlight.serialization import load as load, save as save
    from rushlight.storage import *
else:
    # Submodules and these names are imported when first used, which keeps `import rushlight` short.
    __getattr__ = _names.lazy_attributes(
        __name__,
        _decompositions="cholesky cholesky_solve det logdet slogdet",
        _foreach="*",
        _legacy="""BFloat16Tensor BoolTensor ByteTensor CharTensor DoubleTensor FloatTensor
            HalfTensor IntTensor LongTensor ShortTensor set_default_tensor_type""",
        _older_linalg="pca_lowrank qr svd",
        _printing="set_printoptions",
        _sequences="bartlett_window blackman_window hamming_window hann_window range",
        _settings="""_assert _assert_async _check are_deterministic_algorithms_enabled cdouble
            cfloat complex64 complex128 get_device_module set_flush_denormal
            get_default_device get_num_interop_threads is_storage set_default_device
            is_deterministic_algorithms_warn_only_enabled set_num_interop_threads typename
            use_deterministic_algorithms get_float32_matmul_precision
            set_float32_matmul_precision""",
        _solvers="inverse matrix_power pinverse",
        _symbolic="sym_float sym_int sym_max sym_min",
        amp="""GradScaler autocast get_autocast_cpu_dtype get_autocast_dtype get_autocast_gpu_dtype
            is_autocast_cpu_enabled is_autocast_enabled""",
        autograd="is_anomaly_enabled",
        compiler="compile",
        jit="ScriptFunction ScriptModule",
        serialization="load save",
        storage="TypedStorage UntypedStorage",
    )
