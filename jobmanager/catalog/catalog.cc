#include "jobmanager/catalog/catalog.h"

#include <fmt/core.h>

#include "common/storage/key_value_store.h"
#include "jobmanager/catalog/catalog_record.h"

namespace millrace {
namespace {

constexpr char kPrefix[] = "catalog/";

// The length keeps apart names that hold a slash.
std::string KeyOf(const ObjectId& id) {
  return fmt::format("{}{}/{}/{}/{}", kPrefix, static_cast<int>(id.space), id.database.size(), id.database, id.name);
}

}  // namespace

Catalog::Catalog(KeyValueStore* store) : store_(store) {
  objects_[ObjectId::Database(std::string(kDefaultDatabase))] = std::make_shared<Definition>(DatabaseDefinition{});
  if (store_ == nullptr) return;
  for (const auto& [key, bytes] : store_->WithPrefix(kPrefix)) {
    auto [id, definition] = DecodeCatalogRecord(bytes);
    objects_[id] = std::make_shared<Definition>(std::move(definition));
  }
}

DefinitionPtr Catalog::Find(const ObjectId& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = objects_.find(id);
  return found == objects_.end() ? nullptr : found->second;
}

std::vector<ObjectId> Catalog::List(ObjectId::Space space, const std::string& database) const {
  const bool all = space == ObjectId::Space::kDatabase;
  const std::lock_guard lock(mutex_);
  std::vector<ObjectId> ids;
  for (auto it = objects_.lower_bound({space, all ? "" : database, ""}); it != objects_.end(); ++it) {
    if (it->first.space != space || (!all && it->first.database != database)) break;
    ids.push_back(it->first);
  }
  return ids;
}

void Catalog::Apply(const std::vector<Change>& changes) {
  if (store_ != nullptr) {
    std::vector<KeyValueStore::Change> records;
    for (const auto& [id, definition] : changes) {
      records.emplace_back(KeyOf(id), definition ? std::optional(EncodeCatalogRecord(id, *definition)) : std::nullopt);
    }
    store_->Apply(records);
  }
  const std::lock_guard lock(mutex_);
  for (const auto& [id, definition] : changes) {
    if (definition) {
      objects_[id] = definition;
    } else {
      objects_.erase(id);
    }
  }
}

}  // namespace millrace
