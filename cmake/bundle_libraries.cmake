# Run at installation: copies the libraries of `program` and `module`, with their licences.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} MODULES ${module} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so")
set(package "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
foreach(library IN LISTS libraries)
  # A wheel has no links, so each file gets the name by which it is asked for.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} real)
  file(COPY_FILE ${real} ${package}/lib/${name})

  cmake_path(GET real FILENAME real_name)
  execute_process(COMMAND dpkg-query --search "*/${real_name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  if(EXISTS /usr/share/doc/${owner}/copyright)
    file(MAKE_DIRECTORY ${package}/licenses/${owner})
    file(COPY_FILE /usr/share/doc/${owner}/copyright ${package}/licenses/${owner}/copyright)
  endif()
endforeach()
