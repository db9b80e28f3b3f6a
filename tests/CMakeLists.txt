find_package(Catch2 2 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tidegate_tests ${sources})
target_link_libraries(tidegate_tests PRIVATE tidegate_scenarios tidegate_api Catch2::Catch2)
target_compile_options(tidegate_tests PRIVATE -O0)
target_compile_definitions(tidegate_tests PRIVATE CATCH_CONFIG_FAST_COMPILE)
set_target_properties(tidegate_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_test(NAME unit COMMAND tidegate_tests)
