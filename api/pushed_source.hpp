#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "base/log.hpp"
#include "connectors/kafka/message_framer.hpp"
#include "connectors/source_reader.hpp"

namespace tidegate {

/// A partition whose records the program pushes.
class PushedPartition final : public PartitionReader {
 public:
  explicit PushedPartition(const Framing& framing) : name_(framing.name), framer_(framing, {}) {}

  /// `now` is the record's time if the source names no field for it.
  void push(std::string_view json, EventTime now) {
    framer_.add(json, {.position = {++pushed_}, .time = now}, unread_);
  }

  std::string name() const override { return name_; }
  Chunk read(std::size_t /*bytes*/) override { return std::exchange(unread_, {}); }
  bool ended() const override { return false; }
  std::uint64_t available() override { return unread_.frames.size(); }
  std::uint64_t consumed() const override { return 0; }
  std::string cursor() const override { return {}; }

 private:
  std::string name_;
  kafka::MessageFramer framer_;
  Chunk unread_;
  std::int64_t pushed_ = 0;
};

/// A source with one PushedPartition for each entry of its `path`, or else one.
class PushedSource final : public SourceReader {
 public:
  /// Adds pointers to its partitions to `partitions`. They stay valid as long as the node that reads them.
  PushedSource(const SourcePlan& source, std::size_t record_bytes,
               std::vector<PushedPartition*>& partitions) {
    const Format format = source.format == Format::debezium ? Format::debezium : Format::jsonl;
    while (readers_.size() < std::max<std::size_t>(source.paths.size(), 1)) {
      auto reader = std::make_unique<PushedPartition>(
          Framing{format, source.name, record_bytes, source,
                  [](const std::string& text) { log_warning("{}", text); }});
      partitions.push_back(reader.get());
      readers_.push_back(std::move(reader));
    }
  }

  std::vector<std::unique_ptr<PartitionReader>> discover() override { return std::exchange(readers_, {}); }

 private:
  std::vector<std::unique_ptr<PartitionReader>> readers_;
};

}  // namespace tidegate
