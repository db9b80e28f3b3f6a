#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "cluster/task/wire_codec.hpp"
#include "storage/checkpoint/row_codec.hpp"
#include "storage/checkpoint/row_gaps.hpp"

// The shuffle moves rows to the tasks that own their keys. At each checkpoint, a task writes one shuffle
// batch to every other task's inbox, in the checkpoint's transaction.
namespace tidegate::cluster {

/// What a sender asks of the other tasks' commits. The numbers are part of the wire format.
enum class Activity : std::uint8_t {
  quiet = 0,     ///< Nothing.
  busy = 1,      ///< That they go on for a while, since it may wait for their progress.
  starting = 2,  ///< Also that the next has all slices' progress, since receivers do not save it.
};

/// How far a task has got. It has only the slices that have moved, unless a task has just started.
struct TaskProgress {
  /// The index of a source, and the progress of one of its partitions.
  std::vector<std::pair<std::size_t, Progress>> partitions;
  /// For each feature, the oldest time that the task's triggers can still read.
  std::vector<EventTime> horizons;
  Activity activity = Activity::quiet;
};

/// What one task sent to another at one checkpoint.
struct ShuffleBatch {
  /// Throws a Failure if the bytes are damaged. `started` is when the receiving task started: a partition
  /// that last caught up before then counts as not having caught up yet.
  static ShuffleBatch read(const WireCodec& codec, std::string_view bytes, ArrivalTime started);

  std::size_t sender = 0;
  /// That of the sender's pipeline. Of a later one, nothing else is read. Of an earlier one, `messages` has
  /// what the present one still needs, by its own numbers.
  std::size_t version = 0;
  TaskProgress progress;
  std::vector<RemoteMessage> messages;
  std::map<std::size_t, RowGaps> gaps;  ///< By row set: what the rows of an earlier version lack.
  /// Every version of the pipeline can read these.
  struct Note {
    std::string table;  ///< Empty for a note of a repair.
    std::string bytes;
  };
  std::vector<Note> notes;
};

/// Buffers rows, published changes, released answers and notes for each task until the next checkpoint.
class ShuffleWriter {
 public:
  /// `codec` must outlive it.
  explicit ShuffleWriter(const WireCodec& codec) : codec_(codec) {}

  /// Returns false if this kind of message does not travel in shuffle batches.
  bool add(const RemoteMessage& remote);
  void add_note(std::size_t task, std::string_view table, std::string_view note);
  std::size_t bytes() const { return bytes_; }

  /// Empties the buffer, and returns the packed batches for each task's inbox.
  std::vector<std::vector<Bytes>> finish(const TaskProgress& task_progress);

 private:
  /// All rows or changes from one source partition for one actor, and the progress that follows them.
  struct Section {
    Progress progress;
    std::size_t count = 0;
    Bytes items;
    RowEncoder rows;
  };

  Section& section_for(const RemoteMessage& remote, std::uint64_t kind, const Progress& progress);
  void add_released(const RemoteMessage& remote, const ReleasedAnswers& released);
  void add_rows(const RemoteMessage& remote, std::uint64_t kind, const RowBatch& batch);

  const WireCodec& codec_;
  /// By task, feature, kind and partition.
  std::map<std::tuple<std::size_t, std::size_t, std::uint64_t, std::size_t>, Section> sections_;
  std::map<std::size_t, Bytes> tails_;  ///< By task: its sections of released answers, and of notes.
  std::size_t bytes_ = 0;
};

}  // namespace tidegate::cluster
