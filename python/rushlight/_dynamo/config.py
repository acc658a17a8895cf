"""Settings that tune a compiler. Any may be set, to no effect, as nothing is compiled."""

# Those that programs also read.
accumulated_cache_size_limit = accumulated_recompile_limit = 256
cache_size_limit = recompile_limit = 8
disable = suppress_errors = verbose = False
