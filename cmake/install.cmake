include(CMakePackageConfigHelpers)

# The program describes its own commands, so neither of these can fall behind it.
add_custom_command(OUTPUT tidegate.1 tidegate.bash
  COMMAND tidegate manual > tidegate.1
  COMMAND tidegate completion > tidegate.bash
  DEPENDS tidegate VERBATIM)
add_custom_target(tidegate_help ALL DEPENDS tidegate.1 tidegate.bash)

install(TARGETS tidegate)
install(TARGETS tidegate_parquet DESTINATION ${TIDEGATE_PRIVATE_LIBDIR})
install(FILES ${ARROW_LIBRARIES} DESTINATION ${TIDEGATE_PRIVATE_LIBDIR})
install(FILES ${ARROW_LICENSES} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses/arrow)
install(FILES ${PROJECT_BINARY_DIR}/tidegate.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/tidegate.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME tidegate)
install(DIRECTORY examples scenarios DESTINATION ${CMAKE_INSTALL_DATADIR}/tidegate USE_SOURCE_PERMISSIONS
  REGEX "__pycache__|/scenarios/(CMakeLists.txt|check|report|script|world|.*\\.[ch]pp)$" EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# The manual links to these two as they lie in a checkout.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
foreach(folder examples scenarios)
  file(RELATIVE_PATH target ${CMAKE_INSTALL_FULL_DOCDIR} ${CMAKE_INSTALL_FULL_DATADIR}/tidegate/${folder})
  file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/links/${folder} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/links/${folder} TYPE DOC)
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tidegate)
install(TARGETS tidegate_api EXPORT tidegate)
install(DIRECTORY api/include/ TYPE INCLUDE)
install(EXPORT tidegate NAMESPACE tidegate:: FILE tidegateConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tidegateConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tidegateConfigVersion.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tidegate project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "holds each trigger until the features it needs are up to date")
set(CPACK_PACKAGE_DESCRIPTION "Releases each event once, with its feature values and what each rests on.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, tzdata")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
