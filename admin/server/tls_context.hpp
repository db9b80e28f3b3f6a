#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>

namespace tidegate::http {

/// The admin port's certificate and key. Any thread may use it.
class TlsContext {
 public:
  using Session = std::unique_ptr<SSL, decltype(&::SSL_free)>;

  /// Both files are in PEM. Throws a UsageError that names the one which cannot be used.
  TlsContext(const std::string& certificate, const std::string& key);

  /// The handshake takes place in the session's first read. Throws a Failure if memory is short.
  Session accept(int socket) const;

 private:
  std::unique_ptr<SSL_CTX, decltype(&::SSL_CTX_free)> context_;
};

}  // namespace tidegate::http
