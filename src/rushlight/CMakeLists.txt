# The layers that work on raw memory are a library of their own, so that kernel tests and
# benchmarks build without the operator table.
add_library(rushlight_kernels STATIC)
target_include_directories(rushlight_kernels PUBLIC ${PROJECT_SOURCE_DIR}/src)
# Only the headers of these two are used.
target_include_directories(rushlight_kernels SYSTEM PUBLIC
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(rushlight_kernels PUBLIC Threads::Threads)
if(RUSHLIGHT_INFERENCE_ONLY)
  target_compile_definitions(rushlight_kernels PUBLIC RUSHLIGHT_INFERENCE_ONLY)
endif()

add_library(rushlight STATIC)
target_link_libraries(rushlight PUBLIC rushlight_kernels)
# Integer tensors wrap on overflow.
target_compile_options(rushlight PRIVATE -fwrapv)
# Plain loops over elements, which the compiler is to vectorise.
set_source_files_properties(
  cpu/channel_norm.cpp cpu/copy.cpp cpu/index.cpp cpu/pointwise_integers.cpp cpu/random.cpp cpu/reduce.cpp
  cpu/order.cpp ops/create/factories.cpp ops/linalg/bfloat16.cpp
  PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")
# A second vector loop for each remainder would make this file half as large again.
set_property(SOURCE cpu/pointwise_integers.cpp APPEND PROPERTY COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:GNU>:--param=vect-epilogues-nomask=0>)

add_subdirectory(base)
add_subdirectory(core)
add_subdirectory(cpu)
add_subdirectory(cuda)
add_subdirectory(ops)
add_subdirectory(autograd)
add_subdirectory(ir)
add_subdirectory(runtime)
if(RUSHLIGHT_PYTHON)
  add_subdirectory(script)
endif()
add_subdirectory(onnx)

if(RUSHLIGHT_INFERENCE_ONLY)
  get_target_property(kernel_sources rushlight_kernels SOURCES)
  get_target_property(other_sources rushlight SOURCES)
  # An optimised model plans once, and then spends its time in the kernels.
  set(cold ${kernel_sources} ${other_sources})
  list(FILTER cold INCLUDE REGEX
    "/src/rushlight/(ops/|core/|runtime/(inference|fusion)/|cpu/(conv|resample)/.*(cost|plan|map|schedule|tiling|gradient))")
  set_property(SOURCE ${cold} APPEND PROPERTY COMPILE_OPTIONS -Os)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    # With AVX2 as their lowest level, the kernels are compiled twice and not three times.
    set(vectorised ${kernel_sources} ${other_sources})
    list(FILTER vectorised INCLUDE REGEX "/src/rushlight/cpu/kernels/")
    set_property(SOURCE ${vectorised} APPEND PROPERTY COMPILE_OPTIONS
      -mavx2 -mfma -mbmi -mbmi2 -mf16c -maes -mpclmul)
  endif()
endif()

# What C++ and C programs have in place of the Python package.
add_library(rushlight_api OBJECT)
target_link_libraries(rushlight_api PUBLIC rushlight)
target_compile_options(rushlight_api PRIVATE -Os)
if(NOT RUSHLIGHT_INFERENCE_ONLY)
  add_subdirectory(nn)
endif()
add_subdirectory(api)
add_subdirectory(capi)

rushlight_embed_sources(rushlight ${RUSHLIGHT_CUDA_SOURCES})

set(unicode_tables ${RUSHLIGHT_GENERATED}/rushlight/ir/unicode_tables.inc)
add_custom_command(
  OUTPUT ${unicode_tables}
  COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/unicode_tables.py ${unicode_tables}
  DEPENDS ${PROJECT_SOURCE_DIR}/tools/unicode_tables.py
  COMMENT "Generating the Unicode tables")
target_sources(rushlight PRIVATE ${unicode_tables})

# In the order in which overloads are tried.
rushlight_generate_operators(rushlight
  conv/conv.yaml
  conv/cpu_backend.yaml
  create/copy.yaml
  create/factories.yaml
  cudnn/cudnn.yaml
  index/index.yaml
  layers/layers.yaml
  index/lookups.yaml
  index/writes.yaml
  linalg/matmul.yaml
  linalg/products.yaml
  loss/loss.yaml
  norm/norm.yaml
  optim/optim.yaml
  pointwise/activations.yaml
  pointwise/arithmetic.yaml
  pointwise/compare.yaml
  pointwise/math.yaml
  pointwise/special.yaml
  pool/pool.yaml
  random/random.yaml
  random/distributions.yaml
  reduce/boxes.yaml
  reduce/calculus.yaml
  reduce/order.yaml
  reduce/ranks.yaml
  reduce/reduce.yaml
  reduce/statistics.yaml
  sequence/sequence.yaml
  resample/resample.yaml
  reduce/scan.yaml
  reduce/sets.yaml
  shape/arrange.yaml
  shape/in_place.yaml
  shape/join.yaml
  shape/matrices.yaml
  shape/queries.yaml
  shape/views.yaml
)

if(RUSHLIGHT_SANITIZERS MATCHES address)
  # Coverage guides the fuzzers through what reads files. It would only slow the kernels.
  get_target_property(readers rushlight SOURCES)
  list(FILTER readers INCLUDE REGEX "/src/rushlight/(ir|onnx|runtime)/")
  set_property(SOURCE ${readers} api/npy.cpp ops/schema.cpp APPEND PROPERTY COMPILE_OPTIONS
    -fsanitize=fuzzer-no-link)
  # Checks of each pointer take minutes to compile in unrolled loops, and the accesses are checked.
  file(GLOB kernels cpu/kernels/*.cpp)
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS
    -fno-sanitize=alignment,null,object-size,pointer-overflow)
endif()
