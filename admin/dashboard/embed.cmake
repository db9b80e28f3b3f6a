# Defines what dashboard_files.hpp declares. A change to one of the files runs this again.
set(definitions "#include \"admin/dashboard/dashboard_files.hpp\"\n")
foreach(kind html css js svg)
  set(file ${CMAKE_CURRENT_LIST_DIR}/dashboard.${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} content)
  string(APPEND definitions
    "const std::string_view tidegate::http::dashboard_${kind} = R\"embedded(${content})embedded\";\n")
endforeach()
file(CONFIGURE OUTPUT dashboard_files.cpp CONTENT "@definitions@" @ONLY)
target_sources(tidegate_admin PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/dashboard_files.cpp)
