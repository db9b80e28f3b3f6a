#include "config/literal_secrets.hpp"

#include <catch2/catch.hpp>
#include <cstdlib>

namespace tidegate {
namespace {

TEST_CASE("A secret is found where it is spelled out, and not where a variable gives it") {
  setenv("TIDEGATE_TEST_SECRET", "hush", 1);
  for (const std::string name : {"secret_access_key", "session_token", "password"}) {
    CHECK(find_literal_secret("s3." + name + " = 'hush'", "p.toml") == name);
    CHECK(find_literal_secret("s3." + name + " = '${TIDEGATE_TEST_SECRET}'", "p.toml").empty());
  }
  CHECK(find_literal_secret("s3.access_key_id = 'public'", "p.toml").empty());
}

}  // namespace
}  // namespace tidegate
