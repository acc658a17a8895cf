# What RUSHLIGHT_SANITIZERS changes. Such a build keeps a Python package of its own, in python/ under
# its folder, and leaves the development build's alone.

if(NOT RUSHLIGHT_SANITIZERS)
  set(RUSHLIGHT_PACKAGE ${PROJECT_SOURCE_DIR}/python/rushlight)
  return()
endif()

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
add_compile_options(-fsanitize=${RUSHLIGHT_SANITIZERS})
add_link_options(-fsanitize=${RUSHLIGHT_SANITIZERS})
if(RUSHLIGHT_SANITIZERS MATCHES address)
  add_compile_definitions(RUSHLIGHT_ADDRESS_SANITIZER)
endif()
if(RUSHLIGHT_SANITIZERS MATCHES undefined)
  # Python's slots and NVIDIA's entry points are called through casts, and types are not exported.
  # Converting a tensor's floats to integers gives what the processor does, as in PyTorch.
  add_compile_options(-fno-sanitize=function,vptr,float-cast-overflow)
endif()

set(RUSHLIGHT_PACKAGE ${PROJECT_BINARY_DIR}/python/rushlight)
if(RUSHLIGHT_PYTHON)
  file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
       python/rushlight/*.py python/rushlight/*.csv python/rushlight/*.txt)
  foreach(module ${modules})
    configure_file(${module} ${module} COPYONLY)
  endforeach()
endif()
