#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace tidegate {

/// Runs a pipeline file inside your program, on the calling thread. You push every source's records, and get
/// every output's: the pipeline's files and topics are not used, and no store is read or written. Nothing is
/// kept when it is destroyed.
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

  Pipeline(const std::string& file, OnDecision on_decision, OnOther on_other = nullptr);
  Pipeline(Pipeline&&) noexcept;
  Pipeline& operator=(Pipeline&&) noexcept;
  ~Pipeline();

  /// Takes one record or watermark record as JSON, and calls back with what that releases. A source has a
  /// partition for each entry of its `path`, or else one.
  void push(std::string_view source, std::string_view json, std::size_t partition = 0);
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
