set(sources
  arithmetic.cpp
  assembly.cpp
  builtins.cpp
  control_flow.cpp
  export.cpp
  formula.cpp
  held.cpp
  indexing.cpp
  layout.cpp
  operators.cpp
  rule.cpp
  rules/composites.cpp
  rules/images.cpp
  rules/indices.cpp
  rules/layers.cpp
  rules/pointwise.cpp
  rules/reductions.cpp
  rules/sequences.cpp
  rules/shapes.cpp
  size.cpp
  values.cpp
  walker.cpp
  wire.cpp
  writer.cpp
)
target_sources(rushlight PRIVATE ${sources})
set_source_files_properties(${sources} TARGET_DIRECTORY rushlight PROPERTIES COMPILE_OPTIONS -Os)
