set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The libraries also go into the shared one, which shows only its API.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  # The base directory lets clones share a cache, and precompiled headers need the sloppiness. The locale is left out
  # of the hash because Python, and so pip, sets one where the machine has none.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_NOHASHDIR=1 CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime,locale
      ${CCACHE})
endif()

find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

add_library(tidegate_options INTERFACE)
target_include_directories(tidegate_options INTERFACE ${PROJECT_SOURCE_DIR})
# Designated initialisers leave fields at their defaults on purpose. Exact sums need unfused arithmetic.
target_compile_options(tidegate_options INTERFACE
  -Wall -Wextra -Werror -Wno-missing-field-initializers -ffp-contract=off)

include(${CMAKE_CURRENT_LIST_DIR}/units.cmake)
# GCC takes a source that a unit includes for a header.
target_compile_options(tidegate_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

# For the libraries that every record passes through. GCC 12 then finds overlaps in std::string that are none.
# A folder's unit is so large that its budget for inlining would run out before the innermost loops.
function(tidegate_optimise target)
  if(NOT TIDEGATE_SANITIZE)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O3> $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
                           $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:--param=inline-unit-growth=100>)
  endif()
endfunction()

# Makes the current folder, with its subfolders, the library tidegate_NAME.
function(tidegate_library name)
  tidegate_units(sources)
  add_library(tidegate_${name} STATIC ${sources})
  target_link_libraries(tidegate_${name} PUBLIC tidegate_options ${ARGN})
endfunction()
