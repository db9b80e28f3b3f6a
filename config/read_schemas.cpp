#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>

#include "base/keys.hpp"
#include "base/utf8.hpp"
#include "config/load.hpp"
#include "config/sections.hpp"
#include "config/table_reader.hpp"
#include "formats/avro/avro_schema.hpp"
#include "formats/message_parts.hpp"
#include "formats/protobuf/protobuf_schema.hpp"
#include "formats/transcoder.hpp"
#include "plan/schema_plan.hpp"

namespace tidegate {
namespace {

/// The text of a schema's file in UTF-8, or nothing if there is no such file. Throws BadSchema.
std::optional<std::string> read_schema_text(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return std::nullopt;
  if (std::filesystem::file_size(path, error) > MessageSchema::max_bytes)
    throw BadSchema("it is larger than 1 MiB");
  Transcoder transcoder({.name = path});
  transcoder.input().append(read_small_file(path, "schema"));
  Bytes text;
  transcoder.decode(MessageSchema::max_bytes + 1, true, text);
  return std::string(
      text.view().substr(text.view().starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
}

/// An import is named from the root of its tree of files, which is the schema's folder or one above it.
std::optional<std::string> read_import(const std::filesystem::path& schema, const std::string& name) {
  for (std::filesystem::path folder = schema.parent_path();; folder = folder.parent_path()) {
    if (std::optional<std::string> text = read_schema_text(folder / name)) return text;
    if (!folder.has_relative_path()) return std::nullopt;
  }
}

/// Throws a Failure.
SchemaFile load_schema_file(const std::string& path, Format format, std::string message) {
  std::optional<std::string> text = read_schema_text(path);
  if (!text) throw BadSchema("there is no file " + path);
  SchemaFile file{.text = std::move(*text), .message = std::move(message)};
  std::string all = file.text;
  if (format == Format::avro) {
    if (file.text.starts_with("Obj\1")) throw BadSchema("it is a file of records, not of a schema in JSON");
    const avro::Kind kind = avro::Schema(file.text).root().kind;
    if (kind != avro::Kind::record && kind != avro::Kind::map && kind != avro::Kind::choice)
      throw BadSchema("it is not the schema of a record");
  } else {
    const auto find_import = [&](const std::string& name) {
      std::optional<std::string> imported = read_import(path, name);
      if (imported) all += file.imports[name] = *imported;
      return imported;
    };
    protobuf::compile_message(file.text, find_import, file.message);
  }
  // Only the layout of the text may differ between the nodes of a cluster.
  std::erase_if(all, [](unsigned char byte) { return byte <= ' '; });
  file.digest = fmt::format("{:016x}", hash_text(all));
  return file;
}

void check_registry_url(const TableReader& table, const std::string& url) {
  const std::size_t scheme = url.starts_with("http://") ? 7 : url.starts_with("https://") ? 8 : 0;
  const auto is_unfit = [](unsigned char byte) {
    return byte <= ' ' || byte == ',' || byte == '?' || byte == '#';
  };
  if (url.find('@') != std::string::npos) {
    table.add_error("url", "`url` holds credentials, which messages would show",
                    "give them as `user` and `password`");
  } else if (scheme == 0 || url.size() == scheme || std::ranges::any_of(url, is_unfit)) {
    table.add_error("url", "`url` is not the address of one registry",
                    R"(write it like "https://registry:8081")");
  }
}

}  // namespace

std::shared_ptr<const RegistryPlan> read_registry(const TableReader& root, const PipelineFolder& folder) {
  if (!root.has("registry")) return nullptr;
  const TableReader table(root.find("registry"), "[registry]", {"url", "user", "password", "token", "ca"},
                          root.errors());
  table.require("url", R"(write url = "http://HOST:8081")");
  RegistryPlan plan{table.text("url"), table.text("user"), table.text("password"), table.text("token")};
  if (!plan.url.empty()) check_registry_url(table, plan.url);
  while (plan.url.ends_with('/')) plan.url.pop_back();
  if (table.has("token") && (table.has("user") || table.has("password"))) {
    table.add_error("token", "[registry] has both a `token` and a `user` or `password`",
                    "keep one of the two");
  } else if (table.has("user") || table.has("password")) {
    table.require(table.has("user") ? "password" : "user", "give both `user` and `password`");
  }
  if (std::ranges::any_of(plan.token, [](unsigned char byte) { return byte <= ' '; }))
    table.add_error("token", "`token` has a space or a line break", "give the token alone, without `Bearer`");
  if (const std::string ca = table.text("ca"); !ca.empty()) {
    plan.ca = folder.output(ca);
    if (std::error_code error; !std::filesystem::is_regular_file(plan.ca, error)) {
      table.add_error("ca", "there is no file " + plan.ca, "name a file of certificates in PEM");
    } else if (plan.url.starts_with("http://")) {
      table.add_error("ca", "`ca` does nothing without TLS", "start `url` with https://, or remove `ca`");
    }
  }
  return std::make_shared<const RegistryPlan>(std::move(plan));
}

void read_schema(const TableReader& table, const PipelineFolder& folder, SourcePlan& source) {
  if (table.has("format") && !source.format) return;
  const bool is_topic = table.has("kafka");
  const bool needs_schema = source.format == Format::avro || source.format == Format::protobuf;
  if (source.format == Format::protobuf && !is_topic) {
    table.add_error("format", "Protobuf has no form of file, so it is only for topics",
                    "name one as `kafka`");
  } else if (source.format == Format::debezium &&
             std::ranges::count(source.paths, Format::avro, format_by_extension) > 0) {
    table.add_error("format", "Debezium's changes can be in Avro only in a topic", "save them as JSON lines");
  } else if (table.has("message") && !(source.format == Format::protobuf && table.has("schema"))) {
    table.add_error("message", "`message` names a message of a Protobuf `schema`",
                    R"(add format = "protobuf" and schema = "FILE", or remove it)");
  } else if (!table.has("schema")) {
    if (is_topic && needs_schema && !source.registry)
      table.require("schema", "name the file of the writer's schema, or set `url` in [registry]");
  } else if (!is_topic) {
    table.add_error("schema", "`schema` is only for topics, since an Avro file holds its own", "remove it");
  } else if (!needs_schema) {
    table.add_error("schema", "`schema` is only for Avro and Protobuf",
                    R"(set format = "avro" or "protobuf", or remove it)");
  } else if (const std::string path = table.text("schema"); !path.empty()) {
    try {
      source.schema = std::make_shared<const SchemaFile>(
          load_schema_file(folder.output(path), *source.format, table.text("message")));
    } catch (const Failure& fault) {
      table.add_error("schema", fmt::format("`schema` cannot be used: {}", fault.what()), "");
    }
  }
}

void check_message_parts(const TableReader& root, const Plan& plan) {
  for (const SourcePlan& source : plan.sources) {
    const FileLocation location = root.find("sources")->find(source.name)->name_location;
    for (const NamedField& field : source.fields) {
      if (!source.kafka.empty() || source.from || !names_message_part(field.name)) continue;
      root.errors().add(location,
                        fmt::format("source `{}` reads files, so it has no `{}`", source.name, field.name),
                        "name a field of the record");
    }
  }
}

}  // namespace tidegate
