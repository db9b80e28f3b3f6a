tidegate_library(runtime tidegate_actors absl::strings tomlplusplus::tomlplusplus
  ${HIREDIS_LIBRARY} ${PROTOBUF_LITE_LIBRARY} ${RDKAFKA_LIBRARY} ${ZSTD_LIBRARY}
  ${AVRO_LIBRARY} ${CAF_IO_LIBRARY} ${CAF_OPENSSL_LIBRARY} ${CURL_LIBRARY} ${EDIT_LIBRARY} ${HTTPLIB_LIBRARY}
  ${PROMETHEUS_LIBRARY} OpenSSL::SSL ZLIB::ZLIB)

# The library's classes have other members without the definitions that it was built with.
find_package(PkgConfig REQUIRED)
pkg_check_modules(HTTPLIB_BUILD REQUIRED QUIET cpp-httplib)
set_source_files_properties(http/protocol.cpp PROPERTIES COMPILE_OPTIONS "${HTTPLIB_BUILD_CFLAGS_OTHER}")

include(http/dashboard/embed.cmake)
