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
  /// For records that the store holds already.
  void notify(std::string_view lines) {
    if (notifications_ != nullptr) notifications_->write(lines);
  }

  /// What the store has under a record's key.
  struct Held {
    std::string version;
    bool is_absent = false;
    bool is_same = false;
    bool is_foreign = false;  ///< Of another type, so that the guard cannot read it.
  };
  /// A value that rests on rows which a repair has taken out.
  struct Withdrawal {
    std::string key;
    std::string version;
    bool deletes = false;  ///< Otherwise it stays, but no longer keeps an older one out.
  };
  /// These two try once, and throw RedisUnreachable.
  std::vector<Held> compare(const std::vector<Bytes>& lines);
  void withdraw(const std::vector<Withdrawal>& values);

 private:
  std::vector<RedisReply> ask(const std::vector<RedisCommand>& commands);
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
