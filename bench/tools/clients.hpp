#pragma once

// What the floors that use librdkafka share.

#include <librdkafka/rdkafka.h>

#include <array>
#include <initializer_list>
#include <stdexcept>
#include <utility>

inline constexpr int long_wait_ms = 60'000;

inline rd_kafka_t* open_client(rd_kafka_type_t type,
                               std::initializer_list<std::pair<const char*, const char*>> settings) {
  std::array<char, 512> fault{};
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  for (const auto& [name, value] : settings) rd_kafka_conf_set(conf, name, value, fault.data(), fault.size());
  rd_kafka_t* client = rd_kafka_new(type, conf, fault.data(), fault.size());
  if (client == nullptr) throw std::runtime_error(fault.data());
  return client;
}

inline void check(rd_kafka_error_t* error) {
  if (error != nullptr) throw std::runtime_error(rd_kafka_error_string(error));
}
