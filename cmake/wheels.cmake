# Libraries that Debian lacks, or has too old, come from their makers' Python wheels. Nothing of Python is used.

# Where their shared libraries are installed. Installed targets look there, wherever the prefix is moved.
set(TIDEGATE_PRIVATE_LIBDIR ${CMAKE_INSTALL_LIBDIR}/tidegate)
file(RELATIVE_PATH tidegate_bin_to_private ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/tidegate)
list(APPEND CMAKE_INSTALL_RPATH "$ORIGIN/${tidegate_bin_to_private}" "$ORIGIN/tidegate")

# tidegate_wheel(RESULT NAME VERSION SHA256 HASH... FILES PATTERN...)
# Sets RESULT to a folder with those files of the wheel. There is a hash for each processor. pip fetches the
# wheel, so its settings for mirrors and proxies hold, and all checkouts share the result.
function(tidegate_wheel result name version)
  cmake_parse_arguments(PARSE_ARGV 3 wheel "" "" "SHA256;FILES")
  set(cache $ENV{XDG_CACHE_HOME})
  if(NOT cache AND DEFINED ENV{HOME})
    set(cache $ENV{HOME}/.cache)
  elseif(NOT cache)
    set(cache ${PROJECT_BINARY_DIR})
  endif()
  string(SHA256 digest "${CMAKE_SYSTEM_PROCESSOR};${wheel_SHA256};${wheel_FILES}")
  string(SUBSTRING ${digest} 0 12 digest)
  set(folder ${cache}/tidegate/${name}-${version}-${digest})
  set(${result} ${folder} PARENT_SCOPE)
  if(EXISTS ${folder})
    return()
  endif()
  file(LOCK ${folder}.lock GUARD FUNCTION)
  if(EXISTS ${folder})
    return()
  endif()

  message(STATUS "Fetching ${name} ${version} into ${folder}")
  find_program(TIDEGATE_PYTHON python3 REQUIRED)
  set(scratch ${folder}.part)
  file(REMOVE_RECURSE ${scratch})
  list(JOIN wheel_SHA256 " --hash=sha256:" hashes)
  file(WRITE ${scratch}/requirements.txt "${name}==${version} --hash=sha256:${hashes}\n")
  # The Python version only picks one of several wheels with the same libraries.
  execute_process(
    COMMAND ${TIDEGATE_PYTHON} -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all:
      --python-version 3.11 --platform manylinux_2_28_${CMAKE_SYSTEM_PROCESSOR}
      --require-hashes --requirement requirements.txt
    WORKING_DIRECTORY ${scratch} RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "pip could not fetch ${name} ${version}. scripts/setup installs pip; without a network, "
      "set PIP_NO_INDEX=1, and PIP_FIND_LINKS to a folder that holds the wheel.")
  endif()
  file(GLOB wheel ${scratch}/*.whl)
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${scratch}/files PATTERNS ${wheel_FILES})
  file(RENAME ${scratch}/files ${folder})
  file(REMOVE_RECURSE ${scratch})
endfunction()
