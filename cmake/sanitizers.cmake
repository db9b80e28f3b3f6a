set(TIDEGATE_SANITIZE "" CACHE STRING "Build with Clang's sanitizers: address (with undefined) or thread")
if(NOT TIDEGATE_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT TIDEGATE_SANITIZE MATCHES "^(address|thread)$")
  message(FATAL_ERROR "TIDEGATE_SANITIZE is `address` or `thread`, and needs Clang; scripts/sanitize sets it up")
endif()

# NDEBUG stays, since Debian's Abseil was built with it and has other members without it.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer -DNDEBUG")
# Warnings are for the usual build and the linter to judge.
target_compile_options(tidegate_options INTERFACE -Wno-error)

if(TIDEGATE_SANITIZE STREQUAL "thread")
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
  set(is_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
  foreach(source c11_threads.cc caf_edges.cc)
    target_sources(tidegate_options INTERFACE $<${is_program}:${PROJECT_SOURCE_DIR}/tests/sanitizers/${source}>)
  endforeach()
  return()
endif()

# The two checks that are left out compare type information, which is hidden between libraries here.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
add_link_options(${sanitizers})
add_compile_options(${sanitizers} -fsanitize=fuzzer-no-link
  -fsanitize-coverage-allowlist=${PROJECT_SOURCE_DIR}/tests/sanitizers/fuzzed_sources.txt)
# These notice an index past the end of a view, where the buffer behind it goes on.
add_compile_definitions(_GLIBCXX_ASSERTIONS)
