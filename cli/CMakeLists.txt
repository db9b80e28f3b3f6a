# All but `main` is a library, so that the tests can link it.
tidegate_units(sources)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(tidegate_cli STATIC ${sources})
target_link_libraries(tidegate_cli PUBLIC tidegate_scenarios CLI11::CLI11)
target_compile_definitions(tidegate_cli PUBLIC TIDEGATE_VERSION="${PROJECT_VERSION}")

add_executable(tidegate main.cpp)
target_link_libraries(tidegate PRIVATE tidegate_cli)
add_dependencies(tidegate tidegate_parquet)
# A sanitizer brings an allocator of its own.
if(NOT TIDEGATE_SANITIZE)
  target_link_libraries(tidegate PRIVATE -Wl,--no-as-needed ${MIMALLOC_LIBRARY})
  target_compile_definitions(tidegate PRIVATE TIDEGATE_MIMALLOC)
endif()
set_target_properties(tidegate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT TIDEGATE_FOLDER_UNITS)
  target_precompile_headers(tidegate_cli PRIVATE <CLI/App.hpp>)
endif()
