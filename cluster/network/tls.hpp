#pragma once

#include <array>
#include <string>

#include "base/file_descriptor.hpp"

namespace tidegate::cluster {

/// The PEM files of mutual TLS: all three, or none.
struct TlsFiles {
  bool is_used() const { return !authority.empty() || !certificate.empty() || !key.empty(); }
  /// Throws a UsageError unless a peer that trusts the same authorities would accept them.
  void check() const { check_as(*this); }
  /// The same for copies of the files `named`, whose names go into the message.
  void check_as(const TlsFiles& named) const;
  /// Empty for a file that cannot be read.
  std::array<std::string, 3> contents() const;
  /// Equal for nodes that trust the same authorities; empty without TLS.
  std::string authority_hash() const;

  std::string authority;
  std::string certificate;
  std::string key;
};

/// Checked copies of the files, in memory. CAF reads its files again at each connection, and aborts the
/// process if one is missing or half written, or if the key is not the certificate's.
class TlsCopies {
 public:
  /// Throws a UsageError as `TlsFiles::check` does.
  TlsCopies(const TlsFiles& named, const std::array<std::string, 3>& contents);

  /// They last as long as this object.
  TlsFiles paths() const;
  /// Makes the same paths lead to the other's contents. Nothing may read them meanwhile.
  void take_contents_of(const TlsCopies& other) const;

 private:
  std::array<FileDescriptor, 3> files_;
};

/// CAF leaves a failed session's errors on its thread, where OpenSSL then lays them to the next session that
/// has to wait. So one stranger's connection would break every link. Call it on that thread.
void clear_errors_when_sessions_end();

}  // namespace tidegate::cluster
