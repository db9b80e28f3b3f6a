cmake_minimum_required(VERSION 3.25)
project(tidegate VERSION 0.1.0 LANGUAGES CXX)

option(TIDEGATE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/sanitizers.cmake)
include(cmake/dependencies.cmake)

# Each folder includes only those before it.
add_subdirectory(messages)
add_subdirectory(storage)
add_subdirectory(actors)
add_subdirectory(runtime)
add_subdirectory(api)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(scenarios)
  add_subdirectory(cli)
  include(cmake/install.cmake)
endif()

if(TIDEGATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
