target_sources(rushlight PRIVATE
  autocast.cpp
  checks.cpp
  conv/conv.cpp
  conv/conv_cpu.cpp
  conv/cpu_backend.cpp
  conv/conv_cuda.cpp
  create/collector.cpp
  create/copy.cpp
  create/factories.cpp
  cudnn/cudnn.cpp
  devices.cpp
  fusion/deferred.cpp
  fusion/forms.cpp
  fusion/images.cpp
  fusion/packed_weights.cpp
  history.cpp
  index/advanced.cpp
  index/along_dim.cpp
  index/lookups.cpp
  index/subscript.cpp
  layers/layers.cpp
  layers/rearrange.cpp
  linalg/bfloat16.cpp
  linalg/distances.cpp
  linalg/matmul.cpp
  loss/ctc.cpp
  index/writes.cpp
  linalg/einsum.cpp
  linalg/products.cpp
  loss/loss.cpp
  loss/margin.cpp
  norm/norm.cpp
  norm/norm_cpu.cpp
  norm/norm_cuda.cpp
  operator.cpp
  optim/optim.cpp
  pointwise/activations.cpp
  pointwise/arithmetic.cpp
  pointwise/evaluate.cpp
  pointwise/math.cpp
  pool/fractional.cpp
  pool/pool.cpp
  pool/primitives.cpp
  random/distributions.cpp
  random/random.cpp
  recording.cpp
  reduce/boxes.cpp
  reduce/calculus.cpp
  reduce/order.cpp
  reduce/ranks.cpp
  reduce/reduce.cpp
  reduce/statistics.cpp
  reduce/scan.cpp
  reduce/sets.cpp
  resample/grid.cpp
  resample/interpolate.cpp
  resample/pad.cpp
  resample/separable.cpp
  schema.cpp
  sequence/attention.cpp
  sequence/embedding.cpp
  sequence/recurrence.cpp
  sequence/recurrent.cpp
  shape/arrange.cpp
  shape/in_place.cpp
  shape/join.cpp
  shape/matrices.cpp
  shape/view_gradients.cpp
  shape/views.cpp
)

# These only call other operators, and are half as large when compiled for size.
set_source_files_properties(
  index/lookups.cpp index/writes.cpp linalg/distances.cpp linalg/einsum.cpp
  pointwise/math.cpp random/distributions.cpp reduce/calculus.cpp reduce/ranks.cpp reduce/scan.cpp
  reduce/sets.cpp reduce/statistics.cpp shape/arrange.cpp shape/in_place.cpp shape/matrices.cpp
  TARGET_DIRECTORY rushlight PROPERTIES COMPILE_OPTIONS -Os)
# Each call reads several thread-locals, all of this library. One look-up then finds them all.
set_source_files_properties(operator.cpp
  TARGET_DIRECTORY rushlight PROPERTIES COMPILE_OPTIONS -ftls-model=local-dynamic)
