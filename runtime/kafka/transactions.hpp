#pragma once

#include "messages/outputs.hpp"
#include "runtime/kafka/markers.hpp"
#include "runtime/kafka/producer.hpp"

namespace tidegate::kafka {

/// Writes lines to their topics, all or none and once, through lost replies, timeouts and restarts of the
/// brokers. One thread uses it at a time.
class Transactions {
 public:
  /// Ends any transaction that an earlier producer with this id left open, and shuts that producer out.
  /// `key` is the key of the markers.
  Transactions(KafkaPlan plan, std::vector<std::string> topics, std::string id, std::string key,
               StopRequested stop_requested);

  Marker last_marker() const { return read_marker(plan_, marker_topic_, key_); }

  /// Returns once the lines are committed with the marker `next`; `previous` is the one before.
  /// After a Failure, only `last_marker` of a new object tells whether they were.
  void commit(const std::vector<Lines>& lines, const Marker& previous, const Marker& next);

 private:
  void connect(Patience& patience);
  void insist(const std::vector<Lines>& lines, const Marker& previous, const Marker& next);
  void attempt(const std::vector<Lines>& lines, const Marker& marker, Patience& patience);
  /// Calls a step again while librdkafka says that it may be, for at most a transaction's timeout.
  void finish(std::string_view what, rd_kafka_error_t* (*step)(rd_kafka_t*, int), Patience& patience);
  bool is_fenced() const;
  [[noreturn]] void fail_as_replaced() const;

  KafkaPlan plan_;
  std::vector<std::string> topics_;
  std::string id_;
  std::string key_;
  std::string marker_topic_;
  StopRequested stop_requested_;
  std::unique_ptr<Producer> producer_;
};

}  // namespace tidegate::kafka
