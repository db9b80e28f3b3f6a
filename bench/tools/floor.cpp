// usage: floor OUTPUT BYTES FILE...
// The least that a backfill has to do: it reads JSON lines, finds their fields, hashes the keys among them,
// and writes as many bytes as the decisions have, past the page cache.

#include <fcntl.h>
#include <simdjson.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstdio>
#include <cstring>
#include <exception>
#include <fstream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr std::size_t block_bytes = std::size_t{1} << 20U;

std::uint64_t hash_keys(const char* path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<char> block(block_bytes + simdjson::SIMDJSON_PADDING);
  simdjson::ondemand::parser parser;
  std::uint64_t sum = 0;
  for (std::size_t kept = 0;
       file.read(block.data() + kept, static_cast<std::streamsize>(block_bytes - kept)).gcount() > 0;) {
    const std::string_view text(block.data(), kept + static_cast<std::size_t>(file.gcount()));
    const std::size_t whole = text.rfind('\n') + 1;
    simdjson::ondemand::document_stream records = parser.iterate_many(text.data(), whole, block_bytes);
    for (auto record : records) {
      for (simdjson::ondemand::field field : record.get_object()) {
        const std::string_view name = field.unescaped_key();
        if (name == "ts") sum += field.value().get_uint64();
        if (!name.ends_with("_id")) continue;
        const std::string_view key = field.value().raw_json_token();
        sum += XXH3_64bits(key.data(), key.size());
      }
    }
    kept = text.size() - whole;
    std::memmove(block.data(), block.data() + whole, kept);
  }
  return sum;
}

void write_out(const char* path, std::size_t bytes) {
  const int file = ::open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  // Memory's file system refuses this, and has no cache to pass.
  ::fcntl(file, F_SETFL, O_DIRECT);
  alignas(4096) static std::array<char, block_bytes> block;
  for (std::size_t done = 0; done < bytes; done += block.size()) {
    block.fill(static_cast<char>(done / block.size()));
    if (::write(file, block.data(), block.size()) < 0) throw std::runtime_error("cannot write");
  }
  ::close(file);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 4) throw std::invalid_argument("usage: floor OUTPUT BYTES FILE...");
  std::uint64_t sum = 0;
  for (const char* path : std::span(arguments + 3, arguments + count)) sum += hash_keys(path);
  write_out(arguments[1], std::stoull(arguments[2]));
  std::puts(std::to_string(sum).c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "floor: %s\n", error.what());
  return 1;
}
