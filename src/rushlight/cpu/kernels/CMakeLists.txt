# Each of these files is compiled once per instruction set; see dispatch.h.
target_sources(rushlight_kernels PRIVATE
  block_product.cpp
  channel_transform.cpp
  convert.cpp
  distance.cpp
  fourier_transforms.cpp
  grid_sample.cpp
  lanewise.cpp
  matrix.cpp
  norm.cpp
  optimizer.cpp
  resample.cpp
  sequence.cpp
  softmax.cpp
  tap_product.cpp
  winograd_transforms.cpp
)
