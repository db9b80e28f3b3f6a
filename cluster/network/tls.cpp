#include "cluster/network/tls.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <utility>

#include "base/failure.hpp"
#include "base/keys.hpp"
#include "cluster/small_files.hpp"

namespace tidegate::cluster {
namespace {

void require(int result, std::string_view flag, const std::string& file, std::string_view what) {
  if (result == 1) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  throw UsageError(fmt::format("{}: cannot use {} as {}: {}", flag, file, what,
                               reason == nullptr ? "it cannot be read" : reason));
}

}  // namespace

// CAF would find these errors only on a connection, and would then abort the process or say nothing.
void TlsFiles::check_as(const TlsFiles& named) const {
  if (!is_used()) return;
  if (authority.empty() || certificate.empty() || key.empty())
    throw UsageError("mutual TLS needs all of --tls-ca, --tls-cert and --tls-key");
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> owned(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* context = owned.get();
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  require(SSL_CTX_load_verify_locations(context, authority.c_str(), nullptr), "--tls-ca", named.authority,
          "PEM certificates");
  require(SSL_CTX_use_certificate_chain_file(context, certificate.c_str()), "--tls-cert", named.certificate,
          "a PEM certificate");
  const std::string_view own_key = "the certificate's key, in PEM and without a passphrase";
  require(SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM), "--tls-key", named.key,
          own_key);
  require(SSL_CTX_check_private_key(context), "--tls-key", named.key, own_key);

  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(context, &chain);
  for (const int purpose : {X509_PURPOSE_SSL_SERVER, X509_PURPOSE_SSL_CLIENT}) {
    const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> trial(X509_STORE_CTX_new(),
                                                                                X509_STORE_CTX_free);
    X509_STORE_CTX_init(trial.get(), SSL_CTX_get_cert_store(context), SSL_CTX_get0_certificate(context),
                        chain);
    X509_STORE_CTX_set_purpose(trial.get(), purpose);
    if (X509_verify_cert(trial.get()) == 1) continue;
    throw UsageError(fmt::format(
        "--tls-cert: by the authorities in {}, {} is not valid for both a server and a client: {}",
        named.authority, named.certificate,
        X509_verify_cert_error_string(X509_STORE_CTX_get_error(trial.get()))));
  }
}

std::array<std::string, 3> TlsFiles::contents() const {
  return {read_file(authority), read_file(certificate), read_file(key)};
}

TlsCopies::TlsCopies(const TlsFiles& named, const std::array<std::string, 3>& contents) {
  for (std::size_t index = 0; index < files_.size(); ++index) {
    const std::string& text = contents.at(index);
    const FileDescriptor& file = files_.at(index) = FileDescriptor(::memfd_create("tls", MFD_CLOEXEC));
    if (!file || std::cmp_not_equal(::write(file.get(), text.data(), text.size()), text.size()))
      throw Failure(fmt::format("cannot copy the TLS files into memory: {}", std::strerror(errno)));
  }
  paths().check_as(named);
}

TlsFiles TlsCopies::paths() const {
  const auto path_of = [](const FileDescriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); };
  return {path_of(files_[0]), path_of(files_[1]), path_of(files_[2])};
}

void TlsCopies::take_contents_of(const TlsCopies& other) const {
  for (std::size_t index = 0; index < files_.size(); ++index)
    ::dup3(other.files_.at(index).get(), files_.at(index).get(), O_CLOEXEC);
}

void clear_errors_when_sessions_end() {
  static thread_local bool is_wanted = false;
  is_wanted = true;
  const auto on_free = [](void*, void*, CRYPTO_EX_DATA*, int, long, void*) {
    if (is_wanted) ERR_clear_error();
  };
  [[maybe_unused]] static const int registered = SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, on_free);
}

std::string TlsFiles::authority_hash() const {
  if (!is_used()) return {};
  return fmt::format("{:016x}", hash_text(read_file(authority)));
}

}  // namespace tidegate::cluster
