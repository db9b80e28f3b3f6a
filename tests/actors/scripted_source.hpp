#pragma once

#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "connectors/source_reader.hpp"
#include "formats/framer.hpp"
#include "formats/input_formats.hpp"

namespace tidegate::testing {

/// The log of one partition, which a script writes. It outlives restarts of the node that reads it.
struct ScriptedLog {
  std::vector<std::string> records;  ///< A record's position is its index plus one.
  std::size_t readable = 0;          ///< The records from this index on are backlog: there, but not yet read.
  bool ended = false;
  bool reachable = true;
};

/// Reads a ScriptedLog as lines of JSON.
class ScriptedReader final : public PartitionReader {
 public:
  /// `next` is the index of the first record to read.
  ScriptedReader(const SourcePlan& source, const ScriptedLog& log, std::size_t next)
      : name_(source.name),
        log_(log),
        next_(next),
        framer_(make_framer({.name = name_, .source = source},
                            {static_cast<std::int64_t>(next) + 1, FramerState::Place::between})) {}

  Chunk read(std::size_t bytes) override {
    Bytes lines;
    while (next_ < log_.readable && lines.size() < bytes) lines.append(log_.records[next_++] + '\n');
    return lines.empty() ? Chunk{} : framer_->frame(lines, false);
  }

  std::string name() const override { return name_; }
  bool ended() const override { return log_.ended && next_ == log_.records.size(); }
  std::uint64_t available() override { return log_.records.size(); }
  std::uint64_t consumed() const override { return next_; }
  bool is_drained(bool /*dry*/) override { return log_.reachable && next_ == log_.records.size(); }
  bool is_reachable() const override { return log_.reachable; }
  std::string cursor() const override { return std::to_string(next_); }

 private:
  std::string name_;
  const ScriptedLog& log_;
  std::size_t next_;
  std::unique_ptr<Framer> framer_;
};

/// A source with one partition for each log. The plan and the logs must outlive it.
class ScriptedSource final : public SourceReader {
 public:
  ScriptedSource(const SourcePlan& source, const std::deque<ScriptedLog>& logs, ReadOptions options)
      : source_(source), logs_(logs), options_(std::move(options)) {}

  std::vector<std::unique_ptr<PartitionReader>> discover() override {
    std::vector<std::unique_ptr<PartitionReader>> readers;
    for (; found_ < logs_.size(); ++found_) {
      const bool resumes = found_ < options_.resume.size() && !options_.resume[found_].rewind;
      const std::size_t next = resumes ? std::stoull(options_.resume[found_].cursor) : 0;
      readers.push_back(std::make_unique<ScriptedReader>(source_, logs_[found_], next));
    }
    return readers;
  }

 private:
  const SourcePlan& source_;
  const std::deque<ScriptedLog>& logs_;
  ReadOptions options_;
  std::size_t found_ = 0;
};

}  // namespace tidegate::testing
