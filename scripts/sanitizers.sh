# shellcheck shell=bash
# Sourced by scripts/sanitize and scripts/fuzz, in the checkout's root.

# build_sanitized address|thread TARGET: builds it in build/address or build/thread.
build_sanitized() {
  scripts/setup --sanitizers
  [[ -f build/$1/build.ninja ]] ||
    cmake -S . -B "build/$1" -G Ninja -DCMAKE_CXX_COMPILER=clang++-16 -DTIDEGATE_SANITIZE="$1" >&2
  cmake --build "build/$1" --parallel "${JOBS:-$(nproc)}" --target "$2" >&2
}

# set_sanitizer_options OPTION: the options that the caller's environment already has go last, and so win.
set_sanitizer_options() {
  local shared
  shared="external_symbolizer_path=$(command -v llvm-symbolizer-16):handle_abort=1:$1"
  export ASAN_OPTIONS="$shared:${ASAN_OPTIONS:-}"
  export LSAN_OPTIONS="suppressions='$PWD/tests/sanitizers/leak.supp':print_suppressions=0:${LSAN_OPTIONS:-}"
  export UBSAN_OPTIONS="$shared:print_stacktrace=1:${UBSAN_OPTIONS:-}"
  # What a batch points to would otherwise seem lost, since the leak checker cannot see into Arrow's own pool.
  export ARROW_DEFAULT_MEMORY_POOL=system
  export TSAN_OPTIONS="$shared:suppressions='$PWD/tests/sanitizers/thread.supp':${TSAN_OPTIONS:-}"
}
