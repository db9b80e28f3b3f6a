#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "actors/output/record_writer.hpp"
#include "base/bytes.hpp"

namespace tidegate {

/// An open output; `write` appends. `sync` and `check_intact` may run beside `write`, and nothing else may.
/// Every fault is a Failure that names the file.
class OutputFile : public LineWriter {
 public:
  /// False for a pipe, a terminal or standard output: those can be neither read back nor cut.
  virtual bool is_stored() const = 0;
  virtual std::uint64_t size() const = 0;
  /// Appends up to `count` bytes to `into`.
  virtual void read_at(std::uint64_t offset, std::size_t count, Bytes& into) const = 0;
  virtual void truncate(std::uint64_t size) = 0;
  virtual void sync() = 0;
  /// Lets lines reach the file only with the next `sync` or `read_at`, which is cheaper for very many. Call
  /// it before the first write.
  virtual void allow_delay() {}
  /// Keeps other writers from the file until it is closed. Returns false if one has it already.
  virtual bool try_lock() { return true; }
  /// False once the file has been deleted, moved or replaced, so that its path no longer leads to it.
  virtual bool is_linked() const { return true; }
  /// Throws unless the file is linked and ends where this writer left it. A locked file does so at each
  /// write.
  virtual void check_intact() const {}

  /// Whether a write waits for a reader, as that to a pipe does.
  virtual bool can_stall() const { return false; }
  /// Writes a prefix of the lines, and returns its length. It returns soon, with 0 if nothing could be
  /// written.
  virtual std::size_t write_some(std::string_view lines) {
    write(lines);
    return lines.size();
  }
};

/// An output that, like a pipe, only takes lines.
class UnstoredOutput : public OutputFile {
 public:
  bool is_stored() const final { return false; }
  std::uint64_t size() const final { return 0; }
  void read_at(std::uint64_t /*offset*/, std::size_t /*count*/, Bytes& /*into*/) const final {}
  void truncate(std::uint64_t /*size*/) final {}
  void sync() final {}
};

class Disk {
 public:
  virtual ~Disk() = default;
  virtual bool exists(const std::string& path) const = 0;
  /// Makes the file and its folders if need be, and keeps what it holds. `-` is standard output.
  virtual std::unique_ptr<OutputFile> open(const std::string& path) = 0;
  /// Null unless a stored file is there. Nothing is made.
  virtual std::unique_ptr<OutputFile> open_to_read(const std::string& /*path*/) { return nullptr; }
  /// A short text that is kept with a file, outside its content. Empty if it has none.
  virtual std::string label(const std::string& /*path*/) const { return {}; }
  virtual void set_label(const std::string& /*path*/, const std::string& /*text*/) {}
  /// Makes a file with this content, which a reader sees whole or not at all. Like `remove`, it does nothing
  /// on a disk that keeps no files.
  virtual void replace(const std::string& /*path*/, std::string_view /*content*/) {}
  /// Removes a file if it is there.
  virtual void remove(const std::string& /*path*/) {}
  /// Moves a file, in place of any that has the new name. A reader of that name sees one of them whole.
  virtual void rename(const std::string& /*from*/, const std::string& /*to*/) {}
  /// The paths of the files in a folder, at any depth, in order.
  virtual std::vector<std::string> list(const std::string& /*folder*/) const { return {}; }
};

class RealDisk final : public Disk {
 public:
  /// With `durable`, the names of new files are synced too.
  explicit RealDisk(bool durable) : durable_(durable) {}

  bool exists(const std::string& path) const override;
  std::unique_ptr<OutputFile> open(const std::string& path) override;
  std::unique_ptr<OutputFile> open_to_read(const std::string& path) override;
  /// An extended attribute, or a hidden file beside it where the file system has none.
  std::string label(const std::string& path) const override;
  void set_label(const std::string& path, const std::string& text) override;
  void replace(const std::string& path, std::string_view content) override;
  void remove(const std::string& path) override;
  void rename(const std::string& from, const std::string& to) override;
  std::vector<std::string> list(const std::string& folder) const override;

 private:
  void make_folder_of(const std::string& path) const;

  bool durable_;
};

}  // namespace tidegate
