# Defines what dashboard_files.hpp declares. A change to one of the files runs this again.
find_file(VUE_SCRIPT vue.runtime.min.js PATHS /usr/share/javascript/vue REQUIRED)
find_file(CHART_SCRIPT chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/*)
list(FILTER files INCLUDE REGEX "\\.(html|css|js|svg)$")
list(TRANSFORM files PREPEND ${CMAKE_CURRENT_LIST_DIR}/)

set(entries "")
foreach(file ${files} ${VUE_SCRIPT} ${CHART_SCRIPT})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  get_filename_component(name ${file} NAME)
  file(READ ${file} content)
  string(APPEND entries "{\"${name}\", R\"embedded(${content})embedded\"sv},\n")
endforeach()
file(CONFIGURE OUTPUT dashboard_files.cpp @ONLY CONTENT [[
#include "admin/dashboard/dashboard_files.hpp"
using namespace std::string_view_literals;
std::span<const tidegate::http::DashboardFile> tidegate::http::dashboard_files() {
  static constexpr DashboardFile files[]{@entries@};
  return files;
}
]])
target_sources(tidegate_admin PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/dashboard_files.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/dashboard_files.cpp PROPERTIES
  COMPILE_OPTIONS "-Wno-overlength-strings;-Wno-trigraphs")

# The binary has these libraries in it, so packages carry their licences.
foreach(package libjs-vue libjs-chart.js)
  set(licence /usr/share/doc/${package}/copyright)
  if(EXISTS ${licence} AND SKBUILD)
    install(FILES ${licence} DESTINATION licenses/${package} COMPONENT wheel)
  elseif(EXISTS ${licence})
    install(FILES ${licence} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses/${package})
  endif()
endforeach()
