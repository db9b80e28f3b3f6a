#pragma once

#include "actors/output/line_writer.hpp"
#include "messages/field_reader.hpp"
#include "messages/number.hpp"
#include "messages/time_text.hpp"
#include "runtime/stores/redis_connection.hpp"

namespace tidegate {

/// Takes a published feature's records. It writes each to Redis under a guard, and only once all are
/// acknowledged passes them on as notifications. It blocks meanwhile, which holds the readers back.
class StoreWriter final : public LineWriter {
 public:
  /// All must outlive it. `notifications` may be null. Throws a Failure if the store refuses the credentials.
  StoreWriter(const FeaturePlan& feature, const StorePlan& store, LineWriter* notifications);

  void write(std::string_view lines) override;

 private:
  RedisCommand command_for(const Bytes& line);
  void run_patiently(std::vector<RedisCommand> commands);

  const FeaturePlan& feature_;
  const StorePlan& store_;
  LineWriter* notifications_;
  RedisConnection redis_;
  std::string script_;  ///< The guard's hash, once Redis knows it.
  TimeReader times_{{}};
  FieldReader fields_;
  FieldId key_, slice_, time_, revision_, values_;
};

/// Hexadecimal text that sorts as (time, revision) does.
std::string version_text(EventTime time, Number revision);

}  // namespace tidegate
