#include "admin/server/tls_context.hpp"

#include <fmt/format.h>
#include <openssl/err.h>

#include "base/failure.hpp"

namespace tidegate::http {

TlsContext::TlsContext(const std::string& certificate, const std::string& key)
    : context_(::SSL_CTX_new(::TLS_server_method()), &::SSL_CTX_free) {
  if (!context_) throw Failure("cannot set up TLS");
  SSL_CTX_set_min_proto_version(context_.get(), TLS1_2_VERSION);
  ::SSL_CTX_set_options(context_.get(), SSL_OP_NO_RENEGOTIATION);
  // Without this, OpenSSL asks the terminal for the passphrase of a key.
  ::SSL_CTX_set_default_passwd_cb(context_.get(), [](char*, int, int, void*) { return 0; });
  std::string fault;
  if (::SSL_CTX_use_certificate_chain_file(context_.get(), certificate.c_str()) != 1) {
    fault = fmt::format("--listen-cert: {} cannot be read as a certificate in PEM", certificate);
  } else if (::SSL_CTX_use_PrivateKey_file(context_.get(), key.c_str(), SSL_FILETYPE_PEM) != 1 ||
             ::SSL_CTX_check_private_key(context_.get()) != 1) {
    fault =
        fmt::format("--listen-key: {} is not that certificate's key, in PEM and without a passphrase", key);
  }
  ::ERR_clear_error();
  if (!fault.empty()) throw UsageError(fault);
}

TlsContext::Session TlsContext::accept(int socket) const {
  Session session(::SSL_new(context_.get()), &::SSL_free);
  if (!session || ::SSL_set_fd(session.get(), socket) != 1) throw Failure("cannot start a TLS session");
  ::SSL_set_accept_state(session.get());
  return session;
}

}  // namespace tidegate::http
