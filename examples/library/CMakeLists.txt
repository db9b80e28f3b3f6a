cmake_minimum_required(VERSION 3.25)
project(embedded LANGUAGES CXX)

# Uses an installed tidegate, or builds one with -DTIDEGATE_GIT=URL.
if(TIDEGATE_GIT)
  include(FetchContent)
  FetchContent_Declare(tidegate GIT_REPOSITORY ${TIDEGATE_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(tidegate)
else()
  find_package(tidegate REQUIRED)
endif()

add_executable(embedded main.cpp)
target_link_libraries(embedded PRIVATE tidegate::tidegate)
