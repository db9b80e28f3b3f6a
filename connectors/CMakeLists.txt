tidegate_library(connectors tidegate_actors OpenSSL::SSL ${CURL_LIBRARY} ${HIREDIS_LIBRARY} ${RDKAFKA_LIBRARY})
target_link_libraries(tidegate_connectors PRIVATE pugixml::pugixml ${CMAKE_DL_LIBS})

set_source_files_properties(parquet/module.cpp parquet/module_writer.cpp PROPERTIES HEADER_FILE_ONLY ON)
# The library reads no files, so a project that embeds it does not build the module.
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(parquet)
endif()
