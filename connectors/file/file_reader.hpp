#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "connectors/file/file_chain.hpp"
#include "connectors/file/file_cursor.hpp"
#include "connectors/file/file_partition_reader.hpp"
#include "connectors/file/folder_watch.hpp"

namespace tidegate {

/// Reads the regular files that one path names over time, through rotation and truncation. A half-written
/// record is left in the file and read again later, so its writer may take it back. The reader runs on its
/// source's thread, and the source's claims must outlive it.
class FileReader final : public FilePartitionReader {
 public:
  struct Options {
    Framing framing;
    bool follow = false;
    bool durable = false;
    FileWatch* watch = nullptr;  ///< It must outlive the reader.
  };

  /// `file` must match the cursor's mark. Without a file, the partition has ended.
  FileReader(std::optional<InputFile> file, FileCursor cursor, Options options, FileClaims& claims);

  std::string name() const override { return cursor_.path; }
  Chunk read(std::size_t bytes) override;
  bool ended() const override { return chain_.empty(); }
  std::uint64_t available() override;
  std::uint64_t consumed() const override { return consumed_; }
  std::string cursor() const override { return cursor_.encode(); }
  ChangeWatch* watch(const std::function<void()>& on_change) override;
  void stop_following() override { options_.follow = false; }

  /// Detects rotation and truncation, and opens the files involved before they can be deleted.
  void check_for_rotation();
  /// Whether `file` may be a copy that rotation is making.
  bool is_being_copied_to(const InputFile& file) const;

  /// A handle that expires with the reader, for the source, which does not own its readers.
  std::weak_ptr<FileReader*> handle() const { return handle_; }

 private:
  bool is_quiet_at_end() const;
  void report_change();
  void refresh(bool follow_path);
  bool is_being_appended_to(const FileStatus& before) const;
  void check_if_changed();
  void check_content();
  void recover_from_truncation();
  /// Returns nothing if the file's content changed during the read.
  std::optional<Chunk> read_current(std::size_t bytes, bool last);
  void finish_file();
  void remember_finished(const FileMark& end);
  void begin_file(Bytes head);

  FileCursor cursor_;
  Options options_;
  FileClaims* claims_;
  FileChain chain_;
  std::unique_ptr<Framer> framer_;
  Bytes head_;                         ///< The first bytes of the current file, read or not.
  std::optional<FileStatus> checked_;  ///< While the file's status is this, its content needs no check.
  FileStatus last_read_;
  std::uint64_t reached_ = 0;  ///< The offset read to in the current file, a half-written record included.
  std::uint64_t consumed_ = 0;
  std::function<void()> on_change_;
  std::shared_ptr<FileReader*> handle_ = std::make_shared<FileReader*>(this);
};

}  // namespace tidegate
