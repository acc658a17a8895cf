execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_C NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS
  arguments.cpp
  arrays.cpp
  autograd.cpp
  constants.cpp
  crc32.cpp
  cuda.cpp
  distributed.cpp
  datums.cpp
  errors.cpp
  loss_scaling.cpp
  model_files.cpp
  module.cpp
  onnx_export.cpp
  operator_objects.cpp
  overloads.cpp
  program_calls.cpp
  programs.cpp
  raw_bytes.cpp
  script.cpp
  sequences.cpp
  settings.cpp
  storage.cpp
  tensor_members.cpp
  tensor_object.cpp
  tensor_protocols.cpp
  throughput.cpp
  tracing.cpp
)
set_source_files_properties(script.cpp PROPERTIES COMPILE_OPTIONS -Os)
set_source_files_properties(onnx_export.cpp PROPERTIES COMPILE_OPTIONS -Os)
target_link_libraries(_C PRIVATE rushlight)
target_link_options(_C PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)

if(SKBUILD)
  install(TARGETS _C LIBRARY DESTINATION rushlight)
  install(FILES ${RUSHLIGHT_GENERATED}/_C.pyi DESTINATION rushlight)
else()
  # A development build makes the source tree importable.
  set_target_properties(_C PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${RUSHLIGHT_PACKAGE})
  add_custom_command(TARGET _C POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink ${RUSHLIGHT_GENERATED}/_C.pyi ${RUSHLIGHT_PACKAGE}/_C.pyi)
endif()

# Gloo is in a module of its own, which is loaded with the first process group.
target_link_libraries(_C PRIVATE rushlight_distributed)
nanobind_add_module(_gloo NOSTRIP NB_SUPPRESS_WARNINGS gloo_module.cpp)
target_link_libraries(_gloo PRIVATE rushlight_gloo)
target_link_options(_gloo PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)
add_dependencies(_C _gloo)
if(SKBUILD)
  install(TARGETS _gloo LIBRARY DESTINATION rushlight/distributed)
else()
  set_target_properties(_gloo PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${RUSHLIGHT_PACKAGE}/distributed)
endif()
