# What `pip` puts into the Python package: the program, and every library that it needs beyond the C and C++
# runtimes. The program runs in a process of its own, so those cannot clash with Python's.

# Unlike a RUNPATH, an RPATH also finds the libraries of libraries.
target_link_options(tidegate PRIVATE LINKER:--disable-new-dtags)
set_target_properties(tidegate PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS tidegate DESTINATION bin COMPONENT wheel)
install(TARGETS tidegate_parquet DESTINATION lib COMPONENT wheel)
install(FILES ${ARROW_LICENSES} DESTINATION licenses/arrow COMPONENT wheel)
if(rdkafka_license)
  install(FILES ${rdkafka_license} DESTINATION licenses/librdkafka COMPONENT wheel)
endif()
install(CODE "
  set(program \"$<TARGET_FILE:tidegate>\")
  set(module \"$<TARGET_FILE:tidegate_parquet>\")
  include(\"${CMAKE_CURRENT_LIST_DIR}/bundle_libraries.cmake\")" COMPONENT wheel)
