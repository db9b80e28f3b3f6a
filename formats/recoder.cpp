#include "formats/recoder.hpp"

#include <cerrno>
#include <cstdint>

#include "base/did_you_mean.hpp"
#include "base/failure.hpp"

namespace tidegate {
namespace {

iconv_t open_converter(const std::string& encoding) {
  // After a slash come options, one of which drops characters silently.
  if (encoding.empty() || encoding.find('/') != std::string::npos) return nullptr;
  iconv_t converter = ::iconv_open("UTF-8", encoding.c_str());
  return reinterpret_cast<std::intptr_t>(converter) == -1 ? nullptr : converter;
}

}  // namespace

bool Recoder::knows(const std::string& encoding) {
  return decltype(converter_)(open_converter(encoding)) != nullptr;
}

Recoder::Recoder(const std::string& encoding) : converter_(open_converter(encoding)) {
  if (!converter_) throw Failure("this system cannot read the encoding " + encoding);
  const std::string name = normalized_word(encoding);
  if (name.starts_with("utf16") || name.starts_with("ucs2")) unit_bytes_ = 2;
  if (name.starts_with("utf32") || name.starts_with("ucs4")) unit_bytes_ = 4;
}

std::size_t Recoder::convert(std::string_view text, Bytes& out) {
  char* from = const_cast<char*>(text.data());
  for (std::size_t left = text.size(); left > 0;) {
    std::size_t room = 4 * left + 4;
    char* to = out.room(room);
    const bool stopped = ::iconv(converter_.get(), &from, &left, &to, &room) == static_cast<std::size_t>(-1);
    const int error = errno;
    out.commit(to);
    if (!stopped || error == E2BIG) continue;
    if (error != EILSEQ || left < unit_bytes_) break;
    out.append('\xFF');
    from += unit_bytes_;
    left -= unit_bytes_;
  }
  return static_cast<std::size_t>(from - text.data());
}

}  // namespace tidegate
