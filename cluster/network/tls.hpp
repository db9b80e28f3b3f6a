#pragma once

#include <array>
#include <string>

#include "base/file_descriptor.hpp"

namespace tidegate::cluster {

/// The paths of the PEM files for mutual TLS. Either all three are set, or none.
struct TlsFiles {
  bool is_used() const { return !authority.empty() || !certificate.empty() || !key.empty(); }
  /// Throws a UsageError unless a node that trusts the same authorities would accept these files.
  void check() const { check_as(*this); }
  /// Like `check`, for copies of the files in `named`. The message gives the originals' paths.
  void check_as(const TlsFiles& named) const;
  /// The authority, the certificate and the key. A file that cannot be read gives an empty text.
  std::array<std::string, 3> contents() const;
  /// A hash of the authority file, which is equal on nodes that trust the same authorities; empty without
  /// TLS.
  std::string authority_hash() const;

  std::string authority;
  std::string certificate;
  std::string key;
};

/// Validated copies of the TLS files, in memory. CAF is given these because it reads its files again for each
/// connection, and aborts the process if one is missing or half written, or if the key does not match the
/// certificate.
class TlsCopies {
 public:
  /// Throws a UsageError as `TlsFiles::check` does.
  TlsCopies(const TlsFiles& named, const std::array<std::string, 3>& contents);

  /// The paths of the copies, which are valid while this object lives.
  TlsFiles paths() const;
  /// Points this object's paths at the contents of `other`. Nothing may read them during the call.
  void take_contents_of(const TlsCopies& other) const;

 private:
  std::array<FileDescriptor, 3> files_;
};

/// CAF leaves a failed session's errors in its thread's OpenSSL error queue, and OpenSSL then blames them on
/// the next session that has to wait. So one bad connection would break every link. Call this once on CAF's
/// network thread.
void clear_errors_when_sessions_end();

}  // namespace tidegate::cluster
