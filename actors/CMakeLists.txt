tidegate_library(actors tidegate_formats ${CAF_CORE_LIBRARY} Threads::Threads)
tidegate_optimise(tidegate_actors)

if(TIDEGATE_FOLDER_UNITS)
  return()
endif()

# Only the shells see CAF.
target_precompile_headers(tidegate_actors PRIVATE <caf/all.hpp> <absl/container/btree_map.h>
                          <absl/container/flat_hash_map.h> <absl/container/inlined_vector.h>)
file(GLOB_RECURSE plain_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER plain_sources EXCLUDE REGEX "/actors/shells/")
set_source_files_properties(${plain_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
