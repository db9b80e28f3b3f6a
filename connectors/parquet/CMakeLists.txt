# The program loads this when it first opens a Parquet file.
add_library(tidegate_parquet MODULE module.cpp module_writer.cpp)
target_include_directories(tidegate_parquet SYSTEM PRIVATE ${ARROW_INCLUDE_DIR})
# Of the formats it takes only the unit of formats/parquet/, which needs no other library.
target_link_libraries(tidegate_parquet PRIVATE tidegate_options $<TARGET_FILE:tidegate_formats> ${ARROW_LIBRARIES})
add_dependencies(tidegate_parquet tidegate_formats)
set_target_properties(tidegate_parquet PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${TIDEGATE_MODULE_DIR} INSTALL_RPATH $ORIGIN)
