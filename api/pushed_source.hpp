#pragma once

#include <absl/strings/numbers.h>
#include <memory>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/kafka/message_framer.hpp"
#include "connectors/source_reader.hpp"

namespace tidegate {

/// A partition whose records the program pushes.
class PushedPartition final : public PartitionReader {
 public:
  /// `cursor` is empty for a new one.
  PushedPartition(const Framing& framing, const std::string& cursor)
      : name_(framing.name), framer_(framing, {}) {
    if (cursor.empty()) return;
    if (!cursor.starts_with(pushed_cursor_prefix) ||
        !absl::SimpleAtoi(cursor.substr(pushed_cursor_prefix.size()), &position_))
      throw Failure(fmt::format(
          "the state is of a run that read `{}` itself, and cannot go on with pushed records", name_));
  }

  /// `now` is the record's time if the source names no field for it.
  void push(std::string_view json, std::optional<std::int64_t> given, EventTime now) {
    const std::int64_t position = given.value_or(std::max<std::int64_t>(position_, 0) + 1);
    if (position > position_) framer_.add(json, {.position = {position_ = position}, .time = now}, unread_);
  }
  std::int64_t position() const { return position_; }

  std::string name() const override { return name_; }
  Chunk read(std::size_t /*bytes*/) override { return std::exchange(unread_, {}); }
  bool ended() const override { return false; }
  std::uint64_t available() override { return unread_.frames.size(); }
  std::uint64_t consumed() const override { return 0; }
  std::string cursor() const override { return fmt::format("{}{}", pushed_cursor_prefix, position_); }

 private:
  std::string name_;
  kafka::MessageFramer framer_;
  Chunk unread_;
  std::int64_t position_ = -1;
};

/// A source of PushedPartitions: `count` of them, or as many as it has had.
class PushedSource final : public SourceReader {
 public:
  /// Adds pointers to its partitions to `partitions`. They stay valid as long as the node that reads them.
  PushedSource(const SourcePlan& source, const ReadOptions& options, std::size_t count,
               std::vector<PushedPartition*>& partitions) {
    const Format format = source.format == Format::debezium ? Format::debezium : Format::jsonl;
    while (readers_.size() < std::max(count, options.resume.size())) {
      auto reader = std::make_unique<PushedPartition>(
          Framing{format, source.name, options.record_bytes, source,
                  [](const std::string& text) { log_warning("{}", text); }},
          readers_.size() < options.resume.size() ? options.resume[readers_.size()].cursor : "");
      partitions.push_back(reader.get());
      readers_.push_back(std::move(reader));
    }
  }

  std::vector<std::unique_ptr<PartitionReader>> discover() override { return std::exchange(readers_, {}); }

 private:
  std::vector<std::unique_ptr<PartitionReader>> readers_;
};

}  // namespace tidegate
