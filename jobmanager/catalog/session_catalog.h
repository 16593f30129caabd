#pragma once

#include <set>

#include "jobmanager/catalog/catalog.h"

namespace millrace {

// The catalog as one session sees it: temporary objects hide shared ones, and names may leave out the database.
class SessionCatalog {
 public:
  explicit SessionCatalog(std::shared_ptr<Catalog> shared) : shared_(std::move(shared)) {}

  Catalog& shared() const { return *shared_; }
  Catalog& temporary() { return temporary_; }
  Catalog& Holder(bool is_temporary) { return is_temporary ? temporary_ : *shared_; }

  const std::string& database() const { return database_; }
  void Use(std::string database) { database_ = std::move(database); }

  // The SHA-256 of each plugin that the session may use.
  const std::vector<std::string>& plugins() const { return plugins_; }
  std::vector<std::string> PluginNames() const;
  // Replaces an earlier plugin of this name. Throws Error(kUser) if it offers what another does.
  void AddPlugin(const std::string& name, const std::string& sha256);

  // Notes that this session has a CREATE statement for the shared object. False if it had one already.
  bool NoteCreation(const ObjectId& id) { return created_.insert(id).second; }

  // What [[catalog.]database.]name, or [catalog.]database, stands for, whether or not it exists. Throws Error(kUser).
  static ObjectId Identify(ObjectId::Space space, const std::vector<std::string>& path, const std::string& database);
  ObjectId Identify(ObjectId::Space space, const std::vector<std::string>& path) const {
    return Identify(space, path, database_);
  }

  // nullptr if there is none.
  DefinitionPtr Find(const ObjectId& id) const;
  // Sorted, temporary ones included.
  std::vector<std::string> Names(ObjectId::Space space, const std::string& database) const;
  // Says that there is no such `noun`, or no such database, and gives a near name.
  std::string DescribeMissing(const ObjectId& id, std::string_view noun) const;

 private:
  std::shared_ptr<Catalog> shared_;
  Catalog temporary_{nullptr};
  std::string database_{kDefaultDatabase};
  std::map<std::string, std::string> plugins_by_name_;
  std::vector<std::string> plugins_;
  std::set<ObjectId> created_;
};

// Throws Error(kUser) for any catalog but the one that there is.
void CheckCatalogName(const std::string& name);

}  // namespace millrace
