# Shared, so that a program needs none of the libraries behind it to build.
add_library(tidegate_api SHARED pipeline.cpp)
add_library(tidegate::tidegate ALIAS tidegate_api)
target_link_libraries(tidegate_api PRIVATE tidegate_runtime)
target_link_options(tidegate_api PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
target_include_directories(tidegate_api PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tidegate_api PUBLIC cxx_std_17)
set_target_properties(tidegate_api PROPERTIES
  OUTPUT_NAME tidegate EXPORT_NAME tidegate VERSION ${PROJECT_VERSION} SOVERSION 1)
