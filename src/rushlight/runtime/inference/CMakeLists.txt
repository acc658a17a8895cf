# The others run for each new shape, or on every call.
set(cold_sources
  folding.cpp
  freeze.cpp
  groups.cpp
  interpreted.cpp
  layers.cpp
  upsampling.cpp
  weights.cpp
)
target_sources(rushlight PRIVATE ${cold_sources}
  elementwise.cpp
  engine.cpp
  fusion.cpp
  lowering.cpp
  memory.cpp
  plan.cpp
  planner.cpp
  pointwise_lowering.cpp
  recorder.cpp
)
set_source_files_properties(${cold_sources} TARGET_DIRECTORY rushlight PROPERTIES COMPILE_OPTIONS -Os)
