#include "scenarios/world/memory_source.hpp"

#include <fmt/core.h>

#include <utility>

#include "formats/framer.hpp"
#include "formats/input_formats.hpp"

namespace tidegate {
namespace {

struct ReaderContext {
  const SourcePlan& source;
  ReadOptions options;
  const Clock& clock;
  const bool& closed;
};

class LogReader final : public PartitionReader {
 public:
  LogReader(const ReaderContext& context, const Log& log, std::size_t number)
      : context_(context), log_(log), name_(fmt::format("{}[{}]", context.source.name, number)) {
    FramerState state;
    const std::vector<ResumePoint>& resume = context.options.resume;
    if (number < resume.size() && !resume[number].rewind) {
      const std::string& cursor = resume[number].cursor;
      next_ = arrived_ = std::stoull(cursor);
      if (next_ > 0) {
        state = {static_cast<std::int64_t>(next_) + 1, FramerState::Place::between,
                 cursor.substr(cursor.find(' ') + 1)};
      }
    }
    framer_ = make_framer(
        {context.source.format.value_or(Format::jsonl), name_, context.options.record_bytes, context.source},
        std::move(state));
  }

  std::string name() const override { return name_; }

  Chunk read(std::size_t bytes) override {
    if (next_ == available()) return {};
    do {
      input_.append(log_[next_++].line);
      input_.append('\n');
    } while (next_ < arrived_ && input_.size() < bytes);
    return framer_->frame(input_, false);
  }

  bool ended() const override {
    return next_ == log_.size() && (context_.closed || !context_.options.follow);
  }

  std::uint64_t available() override {
    const ArrivalTime now = context_.closed ? ArrivalTime::max() : context_.clock.now();
    while (arrived_ < log_.size() && log_[arrived_].arrival <= now) ++arrived_;
    return arrived_;
  }

  std::uint64_t consumed() const override { return next_; }
  std::string cursor() const override { return fmt::format("{} {}", next_, framer_->state().header); }

 private:
  const ReaderContext& context_;
  const Log& log_;
  std::string name_;
  std::unique_ptr<Framer> framer_;
  Bytes input_;
  std::size_t next_ = 0;
  std::size_t arrived_ = 0;
};

class LogSource final : public SourceReader {
 public:
  LogSource(ReaderContext context, const std::vector<Log>& logs)
      : context_(std::move(context)), logs_(logs) {}

  std::vector<std::unique_ptr<PartitionReader>> discover() override {
    std::vector<std::unique_ptr<PartitionReader>> readers;
    for (; found_ < logs_.size(); ++found_) {
      readers.push_back(context_.options.owns(found_)
                            ? std::make_unique<LogReader>(context_, logs_[found_], found_)
                            : nullptr);
    }
    return readers;
  }

 private:
  ReaderContext context_;
  const std::vector<Log>& logs_;
  std::size_t found_ = 0;
};

}  // namespace

Environment simulated_environment(const Scenario& scenario, const Logs& logs, const Clock& clock, Disk& disk,
                                  const bool& closed) {
  Environment environment{clock, disk};
  environment.open_source = [&](const SourcePlan& source, ReadOptions options) {
    return std::make_unique<LogSource>(ReaderContext{source, std::move(options), clock, closed},
                                       logs[input_named(scenario, source.name)]);
  };
  environment.can_rewind = [](const std::string& /*cursor*/) { return true; };
  environment.simulated = true;
  return environment;
}

std::vector<ArrivalTime> arrivals_of(const Logs& logs) {
  std::vector<ArrivalTime> arrivals;
  for (const std::vector<Log>& partitions : logs) {
    for (const Log& log : partitions) {
      for (const LogEntry& entry : log) arrivals.push_back(entry.arrival);
    }
  }
  return arrivals;
}

}  // namespace tidegate
