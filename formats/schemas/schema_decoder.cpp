#include <map>
#include <memory>
#include <string>

#include "formats/column_writer.hpp"
#include "formats/input_formats.hpp"
#include "formats/schemas/message_schema.hpp"

namespace tidegate {
namespace {

/// Decodes the chunks whose format is a SchemaSet.
class SchemaDecoder final : public FormatDecoder {
 public:
  SchemaDecoder(const SourcePlan& source, const Projection& projection)
      : projection_(projection), time_field_(source.time), out_(projection) {}

  RecordBatch decode(Chunk chunk) override {
    const auto schemas = std::static_pointer_cast<const SchemaSet>(chunk.format);
    if (schemas->is_of_file && !projection_.digest_without) {
      use(schemas->own);
      if (RecordBatch records; columns_ != nullptr && columns_->decode(chunk, records)) return records;
    }
    out_.start(std::move(chunk));
    for (std::size_t row = 0; row < out_.size(); ++row) {
      const std::optional<std::string_view> record = out_.start_row(row);
      if (!record) continue;
      try {
        if (schemas->is_of_file) {
          read(schemas->own, *record);
        } else {
          read_message(*schemas, *record);
        }
      } catch (const Undecodable& fault) {
        reject(*schemas, *record, fault.what());
      }
    }
    return out_.finish();
  }

 private:
  struct Compiled {
    std::unique_ptr<RowDecoder> rows;
    std::unique_ptr<ChunkDecoder> columns;
  };

  static bool is_marked(const SchemaSet& schemas, std::string_view record) {
    return schemas.own && !schemas.is_of_file && record.starts_with(SchemaSet::own_mark);
  }

  void read_message(const SchemaSet& schemas, std::string_view message) {
    if (is_marked(schemas, message)) return read(schemas.own, message.substr(1));
    if (!has_confluent_header(message)) return read_json(message);
    read(schemas.by_id.at(schema_id_of(message)), message.substr(confluent_header_bytes));
  }

  [[gnu::always_inline]] void read(const std::shared_ptr<const MessageSchema>& schema,
                                   std::string_view record) {
    if (schema.get() != schema_) use(schema);
    if (rows_ != nullptr) {
      rows_->decode(record);
      return out_.finish_row();
    }
    json_.clear();
    schema->append_json(json_, record);
    read_json(json_.view());
  }

  void read_json(std::string_view json) {
    if (const char* fault = out_.finish_row_as(json)) refuse_value(fault);
  }

  [[gnu::noinline]] void use(const std::shared_ptr<const MessageSchema>& schema) {
    // Each file has a schema of its own, and a run may read any number of files.
    constexpr std::size_t max_compiled = 256;
    if (compiled_.size() == max_compiled) compiled_.clear();
    const auto [entry, is_new] = compiled_.try_emplace(schema);
    if (is_new) entry->second = {schema->compile(out_), schema->compile_columns(out_, time_field_)};
    schema_ = schema.get();
    rows_ = entry->second.rows.get();
    columns_ = entry->second.columns.get();
  }

  void reject(const SchemaSet& schemas, std::string_view record, std::string reason) {
    if (is_marked(schemas, record)) {
      record.remove_prefix(1);
      if (has_confluent_header(record))
        reason += "; if it starts with Confluent's header, set [registry] in place of `schema`";
    }
    out_.reject_row(record, reason);
  }

  const Projection& projection_;
  std::string time_field_;
  ColumnWriter out_;
  std::map<std::shared_ptr<const MessageSchema>, Compiled> compiled_;
  const MessageSchema* schema_ = nullptr;  ///< That of the last record.
  RowDecoder* rows_ = nullptr;
  ChunkDecoder* columns_ = nullptr;
  Bytes json_;
};

}  // namespace

void refuse_value(const char* reason) {
  throw Undecodable(reason);
}

std::unique_ptr<FormatDecoder> make_schema_decoder(const SourcePlan& source, const Projection& projection) {
  return std::make_unique<SchemaDecoder>(source, projection);
}

}  // namespace tidegate
