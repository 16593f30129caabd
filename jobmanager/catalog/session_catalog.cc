#include "jobmanager/catalog/session_catalog.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "connectors/host/plugins.h"

namespace millrace {

using Space = ObjectId::Space;

void CheckCatalogName(const std::string& name) {
  if (name != kCatalogName)
    Fail(Fault::kUser, "there is no catalog '{}': the only one is {}", Excerpt(name), kCatalogName);
}

ObjectId SessionCatalog::Identify(Space space, const std::vector<std::string>& path, const std::string& database) {
  const size_t longest = space == Space::kDatabase ? 2 : 3;
  if (path.size() > longest)
    Fail(Fault::kUser, "the name '{}' has more than {} parts", Excerpt(Join(path, ".")), longest);
  if (path.size() == longest) CheckCatalogName(path[0]);
  if (space == Space::kDatabase) return ObjectId::Database(path.back());
  return {space, path.size() > 1 ? path[path.size() - 2] : database,
          space == Space::kFunction ? AsciiLower(path.back()) : path.back()};
}

std::vector<std::string> SessionCatalog::PluginNames() const {
  std::vector<std::string> names;
  for (const auto& [name, sha256] : plugins_by_name_) names.push_back(name);
  return names;
}

void SessionCatalog::AddPlugin(const std::string& name, const std::string& sha256) {
  std::set<std::string> kept{sha256};
  for (const auto& [other, content] : plugins_by_name_) {
    if (other != name) kept.insert(content);
  }
  std::vector<std::string> plugins(kept.begin(), kept.end());
  CheckPluginsAgree(plugins);
  plugins_ = std::move(plugins);
  plugins_by_name_[name] = sha256;
}

DefinitionPtr SessionCatalog::Find(const ObjectId& id) const {
  const DefinitionPtr temporary = id.space == Space::kDatabase ? nullptr : temporary_.Find(id);
  return temporary ? temporary : shared_->Find(id);
}

std::vector<std::string> SessionCatalog::Names(Space space, const std::string& database) const {
  std::set<std::string> names;
  for (const Catalog* catalog : {&temporary_, static_cast<const Catalog*>(shared_.get())}) {
    for (const ObjectId& id : catalog->List(space, database))
      names.insert(space == Space::kDatabase ? id.database : id.name);
  }
  return {names.begin(), names.end()};
}

std::string SessionCatalog::DescribeMissing(const ObjectId& id, std::string_view noun) const {
  const std::vector<std::string> databases = Names(Space::kDatabase, "");
  if (!Find(ObjectId::Database(id.database))) {
    return fmt::format("there is no database '{}'.{}", Excerpt(id.database), DidYouMean(id.database, databases));
  }
  std::string advice = DidYouMean(id.name, Names(id.space, id.database));
  for (const std::string& database : databases) {
    if (database != id.database && Find({id.space, database, id.name})) {
      advice = fmt::format(" Did you mean '{}.{}'?", database, id.name);
    }
  }
  return fmt::format("there is no {} '{}'.{}", noun, Excerpt(id.ToString()), advice);
}

}  // namespace millrace
