#include "connectors/redis/redis_tls.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <system_error>

#include "base/failure.hpp"
#include "base/log.hpp"

namespace tidegate {
namespace {

std::string tls_error_text(unsigned long error) {
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "unknown error";
}

SSL* session_of(BIO* filter) {
  SSL* session = nullptr;
  BIO_get_ssl(filter, &session);
  return session;
}

}  // namespace

RedisTls::RedisTls(const RedisAccess& access) : access_(access), context_(nullptr, SSL_CTX_free) {
  load();
}

RedisTls::FileTimes RedisTls::file_times() const {
  const auto time_of = [](const std::string& path) {
    std::error_code absent;
    return std::filesystem::last_write_time(path, absent);
  };
  return {time_of(access_.ca), time_of(access_.client_cert), time_of(access_.client_key)};
}

void RedisTls::load() {
  loaded_times_ = file_times();
  ERR_clear_error();
  decltype(context_) made(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!made) throw Failure("cannot start TLS: " + tls_error_text(ERR_get_error()));
  SSL_CTX_set_min_proto_version(made.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(made.get(), SSL_VERIFY_PEER, nullptr);
  // OpenSSL would otherwise ask for an encrypted key's passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(made.get(), [](char*, int, int, void*) { return -1; });
  const auto check = [](int result, const char* setting, const std::string& path, const char* wanted) {
    if (result == 1) return;
    const std::string cause = tls_error_text(ERR_get_error());
    ERR_clear_error();
    throw UsageError(
        fmt::format("a store's `{}`, {}, cannot be used: {}. It must be {}.", setting, path, cause, wanted));
  };
  if (access_.ca.empty()) {
    SSL_CTX_set_default_verify_paths(made.get());
  } else {
    check(SSL_CTX_load_verify_file(made.get(), access_.ca.c_str()), "ca", access_.ca,
          "a PEM file of certificates");
  }
  if (!access_.client_cert.empty()) {
    check(SSL_CTX_use_certificate_chain_file(made.get(), access_.client_cert.c_str()), "client_cert",
          access_.client_cert, "a PEM file of certificates");
    const int loaded = SSL_CTX_use_PrivateKey_file(made.get(), access_.client_key.c_str(), SSL_FILETYPE_PEM);
    check(loaded == 1 ? SSL_CTX_check_private_key(made.get()) : loaded, "client_key", access_.client_key,
          "the key of `client_cert`, in PEM and with no passphrase");
  }
  context_ = std::move(made);
}

BIO* RedisTls::make_filter(const std::string& host) {
  try {
    if (file_times() != loaded_times_) load();
  } catch (const UsageError& error) {
    // A renewal may have replaced only one of the files so far.
    log_warning("{} The earlier certificates stay in use.", error.what());
  }
  std::unique_ptr<BIO, void (*)(BIO*)> filter(BIO_new_ssl(context_.get(), 1), BIO_free_all);
  if (!filter) throw Failure("cannot start TLS: " + tls_error_text(ERR_get_error()));
  SSL* session = session_of(filter.get());
  // Saying goodbye could block on a server that has stopped reading.
  SSL_set_quiet_shutdown(session, 1);
  const std::string& name = access_.server_name.empty() ? host : access_.server_name;
  const bool is_ip_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name.c_str()) == 1;
  // Hosted services choose the database by the name that the client indicates, which may not be an address.
  if (!is_ip_address && (name.empty() || SSL_set1_host(session, name.c_str()) != 1 ||
                         SSL_set_tlsext_host_name(session, name.c_str()) != 1))
    throw Failure(fmt::format("`{}` cannot be the name of a TLS server", name));
  return filter.release();
}

std::string RedisTls::refusal(BIO* filter) {
  if (const long result = SSL_get_verify_result(session_of(filter)); result != X509_V_OK) {
    const bool is_of_name =
        result == X509_V_ERR_HOSTNAME_MISMATCH || result == X509_V_ERR_IP_ADDRESS_MISMATCH;
    return fmt::format("its certificate is not accepted: {}. {}", X509_verify_cert_error_string(result),
                       is_of_name
                           ? "Use the host name that it is for, or give that as the store's `server_name`."
                           : "It must be valid now, and signed by the store's `ca`.");
  }
  const unsigned long error = ERR_peek_error();
  if (ERR_GET_LIB(error) != ERR_LIB_SSL) return {};
  const int reason = ERR_GET_REASON(error);
  if (reason == SSL_R_WRONG_VERSION_NUMBER) return "it does not speak TLS. Write redis://, or its TLS port.";
  if (reason < SSL_AD_REASON_OFFSET || reason == SSL_R_TLSV1_ALERT_INTERNAL_ERROR) return {};
  return fmt::format("it refused the handshake: {}. Check the store's `client_cert` and `client_key`.",
                     tls_error_text(error));
}

void check_store_certificates(const Plan& plan) {
  const auto check = [](const std::optional<StorePlan>& store) {
    if (store && access_of(*store).uses_tls) const RedisTls loaded(access_of(*store));
  };
  for (const FeaturePlan& feature : plan.features) {
    check(feature.store);
    if (feature.publish) check(feature.publish->store);
  }
}

}  // namespace tidegate
