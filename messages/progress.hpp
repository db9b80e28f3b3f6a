#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "messages/plan.hpp"
#include "messages/watermarks.hpp"

namespace tidegate {

/// What only a partition's reader can know about it.
struct ReaderState {
  ArrivalTime read_through;  ///< Every record that the partition held at this moment has been read.
  bool idle = false;
  bool ended = false;
};

/// How far one partition has come. It travels behind the rows that it speaks of.
struct Progress {
  std::size_t partition = 0;
  Position position;      ///< Of the last record read.
  Watermarks watermarks;  ///< In a message, only the slices that moved.
  ReaderState reader;
};

/// The progress of all of a source's partitions, as far as one actor has heard.
class SourceProgress {
 public:
  /// `source` must outlive this.
  explicit SourceProgress(const SourcePlan& source) : source_(&source) {}

  void advance(const Progress& update);

  /// The least watermark among the slice's partitions.
  EventTime watermark(std::string_view slice) const { return least(slice, false); }
  /// The same among those that are not idle.
  EventTime active_watermark(std::string_view slice) const { return least(slice, true); }
  /// The least watermark of any slice that a partition has seen. The end does not make it infinite.
  EventTime least_watermark() const;
  /// Where a partition that appears now starts.
  Watermarks watermarks() const;

  ArrivalTime read_through() const { return read_through_; }
  bool ended() const { return ended_; }
  const std::vector<Progress>& partitions() const { return partitions_; }

  /// Keeps positions and watermarks. What the readers knew, the end too, holds for one run only.
  void pack(Packer& out) const;
  static std::vector<Progress> unpack(Unpacker& in);

 private:
  EventTime least(std::string_view slice, bool skip_idle) const;

  const SourcePlan* source_;
  std::vector<Progress> partitions_;
  ArrivalTime read_through_;
  bool ended_ = false;
};

}  // namespace tidegate
