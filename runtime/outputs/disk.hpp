#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "actors/output/line_writer.hpp"
#include "messages/bytes.hpp"

namespace tidegate {

/// An open output; `write` appends. `sync` may run beside `write`, and nothing else may.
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
  /// Keeps other writers from the file until it is closed. Returns false if one has it already.
  virtual bool try_lock() { return true; }
  /// False once the file has been deleted, so that no reader will see what is written to it.
  virtual bool is_linked() const { return true; }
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
  /// Makes a file with this content, which a reader sees whole or not at all. It does nothing on a disk that
  /// keeps no files, as does the next.
  virtual void replace(const std::string& /*path*/, std::string_view /*content*/) {}
  /// Removes a file if it is there.
  virtual void remove(const std::string& /*path*/) {}
};

class RealDisk final : public Disk {
 public:
  /// With `durable`, the names of new files are synced too.
  explicit RealDisk(bool durable) : durable_(durable) {}

  bool exists(const std::string& path) const override;
  std::unique_ptr<OutputFile> open(const std::string& path) override;
  void replace(const std::string& path, std::string_view content) override;
  void remove(const std::string& path) override;

 private:
  bool durable_;
};

}  // namespace tidegate
