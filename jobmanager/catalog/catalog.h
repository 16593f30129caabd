#pragma once

#include <mutex>

#include "jobmanager/catalog/definitions.h"

namespace millrace {

class KeyValueStore;

// Definitions by name. Thread-safe.
class Catalog {
 public:
  // Without a definition, a change drops its object.
  using Change = std::pair<ObjectId, DefinitionPtr>;

  // Keeps the definitions in `store`, which outlives it; or, given nullptr, only in memory.
  explicit Catalog(KeyValueStore* store);

  // nullptr if there is none.
  DefinitionPtr Find(const ObjectId& id) const;
  // Sorted by name. `database` is ignored for the space of databases.
  std::vector<ObjectId> List(ObjectId::Space space, const std::string& database) const;
  // All or none of them.
  void Apply(const std::vector<Change>& changes);

  // Held by a statement from its first look at a definition until it has changed it.
  [[nodiscard]] std::unique_lock<std::mutex> LockForChange() { return std::unique_lock(changing_); }

 private:
  KeyValueStore* const store_;
  std::mutex changing_;
  mutable std::mutex mutex_;
  std::map<ObjectId, DefinitionPtr> objects_;
};

}  // namespace millrace
