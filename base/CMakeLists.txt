tidegate_library(base absl::flat_hash_map absl::strings absl::time fmt::fmt simdjson::simdjson spdlog::spdlog
  ${XXHASH_LIBRARY})
tidegate_optimise(tidegate_base)
target_include_directories(tidegate_base SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
if(TIDEGATE_SANITIZE STREQUAL "address")
  target_compile_options(tidegate_base PRIVATE
    -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/sanitizers/library_headers.txt)
endif()
