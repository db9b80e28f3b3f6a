#pragma once

#include <string>

namespace tidegate::cluster {

/// The PEM files of mutual TLS: all three, or none. They are read again for each connection.
struct TlsFiles {
  bool is_used() const { return !authority.empty() || !certificate.empty() || !key.empty(); }
  /// Throws a UsageError unless a peer that trusts the same authorities would accept them.
  void check() const;
  /// Equal for nodes that trust the same authorities; empty without TLS.
  std::string trust() const;

  std::string authority;
  std::string certificate;
  std::string key;
};

/// CAF leaves a failed session's errors on its thread, where OpenSSL then lays them to the next session that
/// has to wait. So one stranger's connection would break every link. Call it on that thread.
void forget_errors_of_ended_sessions();

}  // namespace tidegate::cluster
