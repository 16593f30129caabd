#pragma once

#include "jobmanager/catalog/definitions.h"

// Definitions to and from the bytes of proto/catalog.proto.
namespace millrace {

std::string EncodeCatalogRecord(const ObjectId& id, const Definition& definition);
std::pair<ObjectId, Definition> DecodeCatalogRecord(const std::string& bytes);

}  // namespace millrace
