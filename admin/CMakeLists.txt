tidegate_library(admin tidegate_runtime ${EDIT_LIBRARY} ${HTTPLIB_LIBRARY} ${PROMETHEUS_LIBRARY})

# The library's classes have other members without the definitions that it was built with.
find_package(PkgConfig REQUIRED)
pkg_check_modules(HTTPLIB_BUILD REQUIRED QUIET cpp-httplib)
set_source_files_properties(server/protocol.cpp PROPERTIES COMPILE_OPTIONS "${HTTPLIB_BUILD_CFLAGS_OTHER}")

include(dashboard/embed.cmake)
