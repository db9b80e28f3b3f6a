#include "connectors/file/folder_tagger.hpp"

#include <algorithm>
#include <utility>

namespace tidegate {
namespace {

class TaggedReader final : public PartitionReader {
 public:
  TaggedReader(std::unique_ptr<PartitionReader> reader, FolderTagger tagger)
      : reader_(std::move(reader)), tagger_(std::move(tagger)) {}

  Chunk read(std::size_t bytes) override {
    Chunk chunk = reader_->read(bytes);
    tagger_.tag(chunk);
    return chunk;
  }

  std::string name() const override { return reader_->name(); }
  bool ended() const override { return reader_->ended(); }
  std::uint64_t available() override { return reader_->available(); }
  std::uint64_t consumed() const override { return reader_->consumed(); }
  bool is_drained(bool last_read_was_empty) override { return reader_->is_drained(last_read_was_empty); }
  bool is_reachable() const override { return reader_->is_reachable(); }
  LogGap gap() const override { return reader_->gap(); }
  int descriptor() const override { return reader_->descriptor(); }
  ChangeWatch* watch(const std::function<void()>& on_change) override { return reader_->watch(on_change); }
  std::string cursor() const override { return reader_->cursor(); }

 private:
  std::unique_ptr<PartitionReader> reader_;
  FolderTagger tagger_;
};

}  // namespace

FolderTagger::FolderTagger(const SourcePlan& source, const std::string& path)
    : fields_(parse_folder_fields(path)) {
  // A retraction must equal its row in every field, and may have been written to a later day's folder.
  std::erase_if(fields_, [&](const FolderField& field) {
    return source.changelog == Changelog::retract &&
           std::ranges::count(source.fields, field.name, &NamedField::name) == 0;
  });
}

void FolderTagger::tag(Chunk& chunk) {
  if (fields_.empty() || chunk.frames.empty() || has_folder_fields(chunk)) return;
  if (!last_ || last_->inner != chunk.format) last_ = std::make_shared<FolderFormat>(chunk.format, fields_);
  // A batch of columns is the format of only a few chunks, and is too large to be kept for the next.
  chunk.format = last_->format == Format::parquet ? std::exchange(last_, nullptr) : last_;
}

std::unique_ptr<PartitionReader> with_folder_fields(const SourcePlan& source,
                                                    std::unique_ptr<PartitionReader> reader) {
  FolderTagger tagger(source, reader->name());
  if (tagger.fields().empty()) return reader;
  return std::make_unique<TaggedReader>(std::move(reader), std::move(tagger));
}

}  // namespace tidegate
