includes: [rushlight/ops/pool/pool.h]

operators:
  - schema: max_pool1d(Tensor input, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> Tensor
    doc: The maximum of each 1-D window. The stride defaults to the kernel size.
    composite: max_pool(1, input, {kernel_size, stride, padding, dilation}, ceil_mode, false)[0]

  - schema: max_pool1d_with_indices(Tensor input, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)
    doc: As max_pool1d, with the flat position of each maximum in its plane.
    composite: max_pool(1, input, {kernel_size, stride, padding, dilation}, ceil_mode, true)

  - schema: max_pool2d(Tensor input, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> Tensor
    doc: The maximum of each 2-D window. The stride defaults to the kernel size.
    composite: max_pool(2, input, {kernel_size, stride, padding, dilation}, ceil_mode, false)[0]

  - schema: max_pool2d_with_indices(Tensor input, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)
    doc: As max_pool2d, with the flat position of each maximum in its plane.
    composite: max_pool(2, input, {kernel_size, stride, padding, dilation}, ceil_mode, true)

  - schema: max_pool3d(Tensor input, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> Tensor
    doc: The maximum of each 3-D window. The stride defaults to the kernel size.
    composite: max_pool(3, input, {kernel_size, stride, padding, dilation}, ceil_mode, false)[0]

  - schema: max_pool3d_with_indices(Tensor input, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)
    doc: As max_pool3d, with the flat position of each maximum in its plane.
    composite: max_pool(3, input, {kernel_size, stride, padding, dilation}, ceil_mode, true)

  - schema: avg_pool1d(Tensor input, int[1] kernel_size, int[1] stride=[], int[1] padding=0, bool ceil_mode=False, bool count_include_pad=True) -> Tensor
    doc: The mean of each 1-D window. The stride defaults to the kernel size.
    composite: average_pool(1, input, {kernel_size, stride, padding, {1}}, ceil_mode, count_include_pad, {})

  - schema: avg_pool2d(Tensor input, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
    doc: The mean of each 2-D window. The stride defaults to the kernel size.
    variants: [function, out]
    composite: average_pool(2, input, {kernel_size, stride, padding, {1}}, ceil_mode, count_include_pad, divisor_override)

  - schema: avg_pool3d(Tensor input, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
    doc: The mean of each 3-D window. The stride defaults to the kernel size.
    variants: [function, out]
    composite: average_pool(3, input, {kernel_size, stride, padding, {1}}, ceil_mode, count_include_pad, divisor_override)

  - schema: adaptive_avg_pool1d(Tensor input, int[1] output_size) -> Tensor
    doc: The means of 1-D windows that cover the input evenly.
    composite: adaptive_average_pool(1, input, output_size)

  - schema: adaptive_avg_pool2d(Tensor input, int[2] output_size) -> Tensor
    doc: The means of 2-D windows that cover the input evenly.
    composite: adaptive_average_pool(2, input, output_size)

  - schema: adaptive_avg_pool3d(Tensor input, int[3] output_size) -> Tensor
    doc: The means of 3-D windows that cover the input evenly.
    composite: adaptive_average_pool(3, input, output_size)

  - schema: adaptive_max_pool1d(Tensor input, int[1] output_size) -> (Tensor, Tensor)
    doc: The maxima of 1-D windows that cover the input evenly, and their flat positions.
    composite: adaptive_max_pool(1, input, output_size)

  - schema: adaptive_max_pool2d(Tensor input, int[2] output_size) -> (Tensor, Tensor)
    doc: The maxima of 2-D windows that cover the input evenly, and their flat positions.
    composite: adaptive_max_pool(2, input, output_size)

  - schema: adaptive_max_pool3d(Tensor input, int[3] output_size) -> (Tensor, Tensor)
    doc: The maxima of 3-D windows that cover the input evenly, and their flat positions.
    composite: adaptive_max_pool(3, input, output_size)

  # The primitives take batched tensors and spatial sizes. An empty kernel size means adaptive
  # windows. `codes` say which tap of each window won; see cpu/resample/max_pool.h and
  # cuda/resample.h.

  - schema: _avg_pool(Tensor input, int[] input_size, int[] output_size, int[] kernel_size, int[] stride, int[] padding, bool count_include_pad, int? divisor, bool transposed) -> Tensor
    kernel: avg_pool_kernel
    cuda: same
    derivatives:
      input: _avg_pool(grad, input_size, output_size, kernel_size, stride, padding, count_include_pad, divisor, !transposed)

  - schema: _max_pool(Tensor input, int[] output_size, int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool with_codes) -> (Tensor output, Tensor codes)
    kernel: max_pool_kernel
    cuda: same
    constant_results: [codes]
    derivatives:
      input: _max_pool_backward(grad, codes, input.sizes().subspan(2), kernel_size, stride, padding, dilation)

  - schema: _max_pool_backward(Tensor grad_output, Tensor codes, int[] input_size, int[] kernel_size, int[] stride, int[] padding, int[] dilation) -> Tensor
    kernel: max_pool_backward_kernel
    cuda: same
    derivatives:
      grad_output: take_from_planes(grad, _max_pool_indices(codes, input_size, kernel_size, stride, padding, dilation))
      codes: none

  - schema: _max_pool_indices(Tensor codes, int[] input_size, int[] kernel_size, int[] stride, int[] padding, int[] dilation) -> Tensor
    kernel: max_pool_indices_kernel
    cuda: same
    derivatives: none

  # For eager calls on the CPU. `samples` has a number for each plane and spatial dimension.
  - schema: _direct_fractional_max_pool(Tensor input, int[] kernel_size, int[] output_size, Tensor samples) -> (Tensor output, Tensor indices)
    kernel: fractional_max_pool_kernel
    cuda: same
    constant_results: [indices]
    derivatives:
      input: add_to_planes(grad, indices, input.sizes(), std::ssize(kernel_size))
      samples: none
