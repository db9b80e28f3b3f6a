#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <string>

#include "plan/redis_access.hpp"

struct bio_st;
struct ssl_ctx_st;

namespace tidegate {

/// A store's certificates, from which its TLS sessions are made. One thread uses it at a time.
class RedisTls {
 public:
  /// `access` must outlive it. Throws a UsageError that names the setting if a file cannot be used.
  explicit RedisTls(const RedisAccess& access);

  /// Returns a new OpenSSL filter, which the caller owns, whose handshake accepts only a certificate for
  /// `host`. Files that have been renewed since the last call are loaded first.
  bio_st* make_filter(const std::string& host);

  /// Why TLS has failed on a filter in a way that trying again would not cure, with the remedy; otherwise
  /// empty. Call it right after the operation that failed, since it reads the thread's errors.
  static std::string refusal(bio_st* filter);

 private:
  using FileTimes = std::array<std::filesystem::file_time_type, 3>;

  FileTimes file_times() const;
  void load();

  const RedisAccess& access_;
  FileTimes loaded_times_;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

/// Throws a UsageError if a certificate or a key of one of the plan's stores cannot be loaded.
void check_store_certificates(const Plan& plan);

}  // namespace tidegate
