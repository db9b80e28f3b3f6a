#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace tidegate {

/// Runs a pipeline file inside your program, on the calling thread. You push every source's records, and get
/// every output's: the pipeline's files and topics are not used, and no store is read or written. Only what
/// `save` has saved outlasts it.
///
/// One thread uses it at a time. Errors are thrown as std::runtime_error, whose message says where and why.
class __attribute__((visibility("default"))) Pipeline {
 public:
  /// A callback gets one JSON object, which is valid only during the call. It may push more records.
  ///
  /// If a callback throws, the exception leaves the call that ran it, and the next `push`, `poll` or `finish`
  /// offers the same object first. If that call was a `push`, its record has been taken: do not push it
  /// again.
  using OnDecision = std::function<void(std::string_view decision)>;
  /// `output` is `diverted`, `late`, `rejects`, `corrections`, `alerts` or `feature-NAME`.
  using OnOther = std::function<void(std::string_view output, std::string_view record)>;

  struct Options {
    /// A directory for `save`. If it holds a state, the pipeline goes on from there.
    std::string state;
    /// How many partitions a source has, by its name. Each has a watermark of its own. The default is one for
    /// each entry of its `path`, or else one. A state keeps those that it has had.
    std::map<std::string, std::size_t> partitions;
    /// Go on with a state although the pipeline has changed in a way that needs records that were pushed
    /// before.
    bool allow_state_loss = false;
  };

  Pipeline(const std::string& file, OnDecision on_decision, OnOther on_other = nullptr);
  Pipeline(const std::string& file, const Options& options, OnDecision on_decision,
           OnOther on_other = nullptr);
  Pipeline(Pipeline&&) noexcept;
  Pipeline& operator=(Pipeline&&) noexcept;
  ~Pipeline();

  /// Takes one record or watermark record as JSON, and calls back with what that releases. It gets the
  /// partition's next position, from 1 on.
  void push(std::string_view source, std::string_view json, std::size_t partition = 0);
  /// The same for a record that has a position in your own log, such as an offset. One that is not after the
  /// partition's last is passed over, so a log may be pushed again from any earlier point.
  void push(std::string_view source, std::string_view json, std::size_t partition, std::int64_t position);
  /// That of the partition's last record, or -1. After a restart, push what follows it.
  std::int64_t position(std::string_view source, std::size_t partition = 0) const;
  /// Calls back with all that is due, and then saves the history, the held triggers and the positions, whole
  /// or not at all. What was released after the last save is released again after a restart, with the same
  /// trigger, partition and position.
  void save();
  /// Releases the triggers whose timeouts have passed. Call it now and then while nothing is pushed.
  void poll();
  /// Ends every source, which releases every trigger. Call it again if a callback has thrown.
  void finish();

  /// The number of triggers that are waiting.
  std::size_t held() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tidegate
