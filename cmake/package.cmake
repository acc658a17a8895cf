# The libraries that programs link, and what `find_package(rushlight)` finds. Both are made of the
# objects that the Python extension is made of, so nothing is compiled twice.

include(CMakePackageConfigHelpers)
# Inside the Python package, where `rushlight.utils.cmake_prefix_path` expects them.
if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR rushlight/lib)
  set(CMAKE_INSTALL_INCLUDEDIR rushlight/include)
elseif(RUSHLIGHT_PYTHON)
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)

set(public ${PROJECT_BINARY_DIR}/public)
add_custom_command(
  OUTPUT ${public}/exports.map
  COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/public_api.py
          $<$<BOOL:${RUSHLIGHT_INFERENCE_ONLY}>:--inference-only>
          ${public} ${PROJECT_SOURCE_DIR}/src ${RUSHLIGHT_GENERATED}
  DEPENDS ${PROJECT_SOURCE_DIR}/tools/public_api.py
  DEPFILE ${public}/exports.d
  COMMAND_EXPAND_LISTS
  COMMENT "Gathering the public headers")
add_custom_target(rushlight_exports DEPENDS ${public}/exports.map)
add_dependencies(rushlight_exports rushlight)

function(rushlight_public_library target kind exported_name)
  add_library(${target} ${kind} $<TARGET_OBJECTS:rushlight_api> $<TARGET_OBJECTS:rushlight>
              $<TARGET_OBJECTS:rushlight_kernels>)
  add_library(rushlight::${exported_name} ALIAS ${target})
  add_dependencies(${target} rushlight_exports)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME rushlight EXPORT_NAME ${exported_name} LINKER_LANGUAGE CXX
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_compile_definitions(${target} INTERFACE
    $<$<BOOL:${RUSHLIGHT_INFERENCE_ONLY}>:RUSHLIGHT_INFERENCE_ONLY>)
  target_include_directories(${target} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src;${RUSHLIGHT_GENERATED}>"
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

rushlight_public_library(rushlight_shared SHARED rushlight)
target_link_options(rushlight_shared PRIVATE
  LINKER:--version-script=${public}/exports.map LINKER:--gc-sections LINKER:-Bsymbolic-functions)
set_target_properties(rushlight_shared PROPERTIES LINK_DEPENDS ${public}/exports.map)
if(RUSHLIGHT_INFERENCE_ONLY AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT ANDROID)
  # The tables' relocations shrink by 170 KB, and need glibc 2.36.
  target_link_options(rushlight_shared PRIVATE LINKER:-z,pack-relative-relocs)
endif()
if(NOT SKBUILD) # A wheel cannot hold the links that a version needs.
  set_target_properties(rushlight_shared PROPERTIES
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()

rushlight_public_library(rushlight_static STATIC static)
target_link_options(rushlight_static INTERFACE LINKER:--gc-sections)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rushlight)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/rushlight-config-version.cmake
  COMPATIBILITY SameMinorVersion)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS rushlight_shared rushlight_static EXPORT rushlight-targets)
if(SKBUILD)
  # As one object, the archive has each inline function once, and takes 2 MB less of the wheel.
  install(CODE "
    set(archive \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR}/librushlight.a\")
    set(object \"${PROJECT_BINARY_DIR}/rushlight.o\")
    execute_process(COMMAND \"${CMAKE_LINKER}\" -r --whole-archive \${archive} -o \${object}
                    COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND \"${CMAKE_STRIP}\" --strip-unneeded \${object} COMMAND_ERROR_IS_FATAL ANY)
    file(REMOVE \${archive})
    execute_process(COMMAND \"${CMAKE_AR}\" rcs \${archive} \${object} COMMAND_ERROR_IS_FATAL ANY)")
endif()
install(EXPORT rushlight-targets NAMESPACE rushlight:: DESTINATION ${config_folder})
install(FILES ${PROJECT_SOURCE_DIR}/cmake/rushlight-config.cmake
              ${PROJECT_BINARY_DIR}/rushlight-config-version.cmake DESTINATION ${config_folder})
install(DIRECTORY ${public}/include/ TYPE INCLUDE)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)

if(RUSHLIGHT_PYTHON AND NOT SKBUILD)
  # A development build gives the source tree's package what a wheel's has.
  add_custom_target(rushlight_in_package ALL
    COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component library
            --prefix ${RUSHLIGHT_PACKAGE} > ${public}/install.log
    COMMENT "Putting the library into the Python package")
  add_dependencies(rushlight_in_package rushlight_shared rushlight_static)
endif()
