#include "admin/console/response_json.hpp"

#include <algorithm>
#include <span>
#include <type_traits>

#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "messages/answers.hpp"

namespace tidegate::console {
namespace {

class Writer {
 public:
  std::string text() const { return std::string(out_.view()); }

  template <class Members>
  void object(const Members& write_members) {
    out_.append('{');
    write_members();
    out_.append('}');
  }

  template <class T>
  void member(std::string_view name, const T& content) {
    if constexpr (std::is_same_v<T, std::string>) {
      if (constexpr std::string_view raw = "_json"; name.ends_with(raw)) {
        label(name.substr(0, name.size() - raw.size()));
        out_.append(content.empty() ? "null" : std::string_view(content));
        return;
      }
      // An empty key or id is a real one.
      if (content.empty() && name != "key" && name != "id") return member(name, std::optional<bool>{});
    } else if constexpr (std::is_same_v<T, std::vector<std::uint64_t>>) {
      if (name == "statuses") return counts(name, status_names, content);
      if (name == "waits") return counts(name, wait_names, content);
      if (name == "buckets") member("bucket_bounds_ms", wait_bounds_ms);
    }
    constexpr bool is_span = std::is_same_v<T, Duration> || std::is_same_v<T, std::optional<Duration>>;
    label(is_span ? std::string(name) + "_ms" : std::string(name));
    value(content);
  }

 private:
  void separate() {
    if (const char last = out_.view().back(); last != '{' && last != '[') out_.append(',');
  }

  void label(std::string_view name) {
    separate();
    append_json_string(out_, name);
    out_.append(':');
  }

  void counts(std::string_view name, std::span<const std::string_view> names,
              const std::vector<std::uint64_t>& numbers) {
    label(name);
    object([&] {
      for (std::size_t index = 0; index < std::min(names.size(), numbers.size()); ++index) {
        label(names[index]);
        value(numbers[index]);
      }
    });
  }

  void value(const std::string& text) { append_json_string(out_, text); }
  void value(bool flag) { out_.append(flag ? "true" : "false"); }
  void value(double number) { append_double(out_, number); }
  void value(Duration span) {
    if (span == forever) return value(std::optional<bool>{});
    append_integer(out_, std::chrono::floor<std::chrono::milliseconds>(span).count());
  }
  void value(const std::vector<Detail>& details) {
    object([&] {
      for (const Detail& detail : details) {
        label(detail.name);
        value(detail.value);
      }
    });
  }

  template <class T>
  void value(const T& content) {
    if constexpr (HasFields<T>) {
      object([&] {
        for_each_field(content, [&](std::string_view name, const auto& part) { member(name, part); });
      });
    } else if constexpr (requires { content.nanos; }) {
      if (content.finite()) return value(format_time({content.nanos}));
      out_.append(content == T::max() ? R"("ended")" : "null");
    } else if constexpr (requires { content.has_value(); }) {
      if (content) return value(*content);
      out_.append("null");
    } else if constexpr (requires { content.size(); }) {
      out_.append('[');
      for (const auto& element : content) {
        separate();
        value(element);
      }
      out_.append(']');
    } else {
      append_integer(out_, static_cast<std::int64_t>(content));
    }
  }

  Bytes out_;
};

}  // namespace

std::string response_json(const AdminResponse& response, const std::vector<std::string_view>& members) {
  Writer writer;
  writer.object([&] {
    for_each_field(response, [&](std::string_view name, const auto& part) {
      if (name == "now" || name == "notes" ||
          std::find(members.begin(), members.end(), name) != members.end())
        writer.member(name, part);
    });
  });
  return writer.text();
}

}  // namespace tidegate::console
