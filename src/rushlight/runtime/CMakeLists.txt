set(cold_sources
  executable.cpp
  file/expansion.cpp
  file/json.cpp
  file/load.cpp
  file/read_program.cpp
  file/save.cpp
  file/write_program.cpp
  throughput.cpp
  fusion/fuse_pointwise.cpp
)
target_sources(rushlight PRIVATE ${cold_sources}
  file/checksum.cpp
  fusion/pointwise_group.cpp
  interpreter.cpp
)
set_source_files_properties(${cold_sources} TARGET_DIRECTORY rushlight PROPERTIES COMPILE_OPTIONS -Os)
if(NOT RUSHLIGHT_INFERENCE_ONLY)
  # Parsing is half of the time that loading takes.
  set_source_files_properties(file/json.cpp TARGET_DIRECTORY rushlight PROPERTIES COMPILE_OPTIONS "")
endif()

add_subdirectory(inference)
target_include_directories(rushlight SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR}
  $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)
