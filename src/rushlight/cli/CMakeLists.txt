add_executable(rushlight_command
  bench.cpp
  inspect.cpp
  main.cpp
  run.cpp
  running.cpp
)
target_compile_options(rushlight_command PRIVATE -Os)
target_link_options(rushlight_command PRIVATE LINKER:--gc-sections)
set_target_properties(rushlight_command PROPERTIES
  OUTPUT_NAME rushlight RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(SKBUILD)
  # No one relative path leads from every installer's folder of scripts to the package.
  target_link_libraries(rushlight_command PRIVATE rushlight::static CLI11::CLI11)
  install(TARGETS rushlight_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  target_link_libraries(rushlight_command PRIVATE rushlight::rushlight CLI11::CLI11)
  # The build's folder and the installed one may both be moved.
  set_target_properties(rushlight_command PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
  install(TARGETS rushlight_command)
endif()
