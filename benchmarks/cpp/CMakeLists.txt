# Timings of single kernels, for tuning. They are built on request only.
foreach(name conv_bench gemm_bench)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
  target_link_libraries(${name} PRIVATE rushlight_kernels)
endforeach()

if(NOT RUSHLIGHT_INFERENCE_ONLY)
  add_executable(api_bench api_bench.cpp)
  target_link_libraries(api_bench PRIVATE rushlight::rushlight)
endif()
