# Most of a source's compile time goes to the system's headers, so each folder is compiled as one unit.
# Private names must then differ within a folder. Turn it off to rebuild single files sooner.
option(TIDEGATE_FOLDER_UNITS "Compile the sources of each folder together" ON)

# These bring a large library, its macros or its flags, or share a private name with a neighbour.
set(tidegate_sources_apart
  admin/server/protocol.cpp
  base/field_reader.cpp
  base/log.cpp
  cli/main.cpp
  config/setting.cpp
  connectors/file/rotated_files.cpp
  connectors/parquet/module.cpp
  connectors/parquet/module_writer.cpp
  storage/history/latest_history.cpp)

# Sets `result` to what has to be compiled for the current folder and its subfolders. CMake's own unity
# builds name sources by absolute paths, which keeps clones from sharing a cache.
function(tidegate_units result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.cpp)
  foreach(source IN LISTS sources)
    if(NOT TIDEGATE_FOLDER_UNITS OR source IN_LIST tidegate_sources_apart)
      list(APPEND units ${PROJECT_SOURCE_DIR}/${source})
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    list(APPEND folders ${folder})
    string(APPEND includes_${folder} "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    # Without the suffix, the unit of cli/init/ would be included in place of cli/init.cpp.
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/units/${folder}_unit.cpp CONTENT "${includes_${folder}}")
    list(APPEND units ${PROJECT_BINARY_DIR}/units/${folder}_unit.cpp)
  endforeach()
  set(${result} ${units} PARENT_SCOPE)
endfunction()
