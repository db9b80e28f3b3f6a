tidegate_library(connectors tidegate_actors OpenSSL::SSL
  ${AVRO_LIBRARY} ${CURL_LIBRARY} ${HIREDIS_LIBRARY} ${RDKAFKA_LIBRARY})
