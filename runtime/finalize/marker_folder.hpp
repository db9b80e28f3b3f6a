#pragma once

#include <set>
#include <string>

#include "messages/time.hpp"
#include "runtime/outputs/disk.hpp"

namespace tidegate {

/// What a folder tells its readers: `_SUCCESS` in each final partition, and `_WATERMARK`. One thread uses
/// it at a time. Faults of the disk are thrown as Failures.
class MarkerFolder {
 public:
  static constexpr const char* success_file = "_SUCCESS";
  static constexpr const char* watermark_file = "_WATERMARK";

  /// The disk must outlive it.
  MarkerFolder(Disk& disk, std::string folder, Duration partition);

  /// As the file has it; minus infinity without one.
  EventTime watermark() const { return watermark_; }

  /// Marks the partitions that `watermark` makes final, and then writes it, unless it is lower than the
  /// file's. `used` are the partitions that have data and may lack a marker. None before `from` is marked.
  void publish(EventTime watermark, const std::set<EventTime>& used, EventTime from = EventTime::min());

  /// Takes back the watermark and the markers, up to the last of the `used` partitions or beyond.
  void withdraw(const std::set<EventTime>& used);

 private:
  std::string marker_of(EventTime partition) const;
  void mark(EventTime partition);
  void mark_empty(EventTime first, EventTime end);

  Disk& disk_;
  std::string folder_;
  Duration partition_;
  EventTime watermark_;
};

/// The time in a watermark file's text. Throws a Failure that names `path` if there is none.
EventTime parse_watermark_file(std::string_view text, const std::string& path);

}  // namespace tidegate
