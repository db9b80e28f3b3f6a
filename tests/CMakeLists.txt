find_package(Catch2 2 REQUIRED)

# The suite and the fuzzer share the targets.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*_targets.cpp)
add_library(tidegate_fuzz_targets OBJECT ${fuzz_sources})
target_link_libraries(tidegate_fuzz_targets PUBLIC tidegate_cli)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${fuzz_sources} ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/main.cpp)
add_executable(tidegate_tests ${sources})
target_link_libraries(tidegate_tests PRIVATE tidegate_fuzz_targets tidegate_api Catch2::Catch2)
target_compile_options(tidegate_tests PRIVATE -O0)
target_compile_definitions(tidegate_tests PRIVATE CATCH_CONFIG_FAST_COMPILE)
set_source_files_properties(fuzz/kept_inputs_test.cpp PROPERTIES
  COMPILE_DEFINITIONS TIDEGATE_FUZZ_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/inputs")
set_source_files_properties(actors/transcripts_test.cpp PROPERTIES
  COMPILE_DEFINITIONS TIDEGATE_TRANSCRIPTS="${CMAKE_CURRENT_SOURCE_DIR}/actors/transcripts")
set_target_properties(tidegate_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_test(NAME unit COMMAND tidegate_tests)

if(TIDEGATE_SANITIZE STREQUAL "address")
  add_executable(tidegate_fuzz EXCLUDE_FROM_ALL fuzz/main.cpp)
  target_link_libraries(tidegate_fuzz PRIVATE tidegate_fuzz_targets)
  target_link_options(tidegate_fuzz PRIVATE -fsanitize=fuzzer)
  set_target_properties(tidegate_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
else()
  target_compile_options(tidegate_fuzz_targets PRIVATE -O0)
endif()
