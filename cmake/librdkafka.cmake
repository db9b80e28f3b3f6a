# Debian 12's librdkafka cannot log in to Kafka 4 by SCRAM, so the library comes from its makers' wheel.
# Debian's header serves for any later version.
set(TIDEGATE_RDKAFKA "" CACHE FILEPATH "A librdkafka.so to use in place of the pinned one, which has no Kerberos")

if(TIDEGATE_RDKAFKA)
  set(RDKAFKA_LIBRARY ${TIDEGATE_RDKAFKA})
  try_run(rdkafka_is_old rdkafka_links SOURCE_FROM_CONTENT version.cpp
    "extern \"C\" int rd_kafka_version(); int main() { return rd_kafka_version() < 0x02060100; }"
    LINK_LIBRARIES ${RDKAFKA_LIBRARY})
  if(NOT rdkafka_links OR NOT rdkafka_is_old EQUAL 0)
    message(FATAL_ERROR "TIDEGATE_RDKAFKA must be the full path of a librdkafka.so of version 2.6.1 or later")
  endif()
  cmake_path(GET RDKAFKA_LIBRARY PARENT_PATH rdkafka_folder)
  if(NOT rdkafka_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    list(APPEND CMAKE_INSTALL_RPATH ${rdkafka_folder})
  endif()
  return()
endif()

tidegate_wheel(rdkafka_folder confluent-kafka 2.16.2
  SHA256
    f4cae8bc8e5208def5cfe9ac07b85c934c07e5424011608b3bac713cbcc82c3e  # x86_64
    dc47a5ce6e228f04f0e38841de50cf779e7934009d9746f4cbf7bbc06ca027fc  # aarch64
  FILES confluent_kafka.libs confluent_kafka-*/licenses)
file(GLOB RDKAFKA_LIBRARY ${rdkafka_folder}/confluent_kafka.libs/librdkafka-*.so.1)
file(GLOB rdkafka_license ${rdkafka_folder}/confluent_kafka-*/licenses/LICENSE)

if(PROJECT_IS_TOP_LEVEL)
  install(FILES ${RDKAFKA_LIBRARY} DESTINATION ${TIDEGATE_PRIVATE_LIBDIR})
  install(FILES ${rdkafka_license} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses/librdkafka)
endif()
