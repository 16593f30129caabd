#include "jobmanager/catalog/catalog_record.h"

#include "common/base/error.h"
#include "common/expressions/expr_proto.h"
#include "proto/catalog.pb.h"

namespace millrace {
namespace {

using Record = proto::CatalogRecord;

constexpr uint32_t kVersion = 1;

void Encode(const DatabaseDefinition& database, Record& record) {
  Record::Database& stored = *record.mutable_database_definition();
  if (database.comment) stored.set_comment(*database.comment);
  stored.mutable_options()->insert(database.options.begin(), database.options.end());
}

void Encode(const ColumnDefinition& column, Record::Column& stored) {
  stored.set_kind(static_cast<Record::Column::Kind>(column.kind));
  stored.set_name(column.name);
  *stored.mutable_type() = ToProto(column.type);
  stored.set_expression(column.expression);
  if (column.metadata_key) stored.set_metadata_key(*column.metadata_key);
  stored.set_is_virtual(column.is_virtual);
  if (column.comment) stored.set_comment(*column.comment);
}

void Encode(const TableDefinition& table, Record& record) {
  Record::Table& stored = *record.mutable_table();
  for (const ColumnDefinition& column : table.columns) Encode(column, *stored.add_columns());
  stored.set_watermark_column(table.watermark_column);
  stored.set_watermark(table.watermark);
  stored.set_primary_key_name(table.primary_key_name);
  for (const std::string& name : table.primary_key) stored.add_primary_key(name);
  for (const std::string& name : table.partition_keys) stored.add_partition_keys(name);
  if (table.comment) stored.set_comment(*table.comment);
  stored.mutable_options()->insert(table.options.begin(), table.options.end());
}

void Encode(const ViewDefinition& view, Record& record) {
  Record::View& stored = *record.mutable_view();
  *stored.mutable_columns() = ToProto(view.columns);
  stored.set_query(view.query);
  for (const std::string& name : view.query_columns) stored.add_query_columns(name);
  stored.set_database(view.database);
  if (view.comment) stored.set_comment(*view.comment);
}

void Encode(const FunctionDefinition& function, Record& record) {
  record.mutable_function()->set_implementation(function.implementation);
}

template <typename Message>
std::optional<std::string> CommentOf(const Message& stored) {
  return stored.has_comment() ? std::optional(stored.comment()) : std::nullopt;
}

std::vector<std::string> Decode(const Repeated<std::string>& names) { return {names.begin(), names.end()}; }

std::map<std::string, std::string> Decode(const google::protobuf::Map<std::string, std::string>& options) {
  return {options.begin(), options.end()};
}

ColumnDefinition Decode(const Record::Column& stored) {
  return {.kind = static_cast<ColumnDefinition::Kind>(stored.kind()),
          .name = stored.name(),
          .type = FromProto(stored.type()),
          .expression = stored.expression(),
          .metadata_key = stored.has_metadata_key() ? std::optional(stored.metadata_key()) : std::nullopt,
          .is_virtual = stored.is_virtual(),
          .comment = CommentOf(stored)};
}

TableDefinition Decode(const Record::Table& stored) {
  TableDefinition table{.watermark_column = stored.watermark_column(),
                        .watermark = stored.watermark(),
                        .primary_key_name = stored.primary_key_name(),
                        .primary_key = Decode(stored.primary_key()),
                        .partition_keys = Decode(stored.partition_keys()),
                        .comment = CommentOf(stored),
                        .options = Decode(stored.options())};
  for (const Record::Column& column : stored.columns()) table.columns.push_back(Decode(column));
  return table;
}

ViewDefinition Decode(const Record::View& stored) {
  return {FromProto(stored.columns()), stored.query(), Decode(stored.query_columns()), stored.database(),
          CommentOf(stored)};
}

}  // namespace

std::string EncodeCatalogRecord(const ObjectId& id, const Definition& definition) {
  Record record;
  record.set_version(kVersion);
  record.set_database(id.database);
  record.set_name(id.name);
  std::visit([&](const auto& object) { Encode(object, record); }, definition);
  return record.SerializeAsString();
}

std::pair<ObjectId, Definition> DecodeCatalogRecord(const std::string& bytes) {
  Record record;
  if (!record.ParseFromString(bytes)) Fail(Fault::kExternal, "a record of the stored catalog is damaged");
  if (record.version() != kVersion) {
    Fail(Fault::kUser, "the stored catalog has version {}, and this build reads version {}", record.version(),
         kVersion);
  }
  ObjectId id{ObjectId::Space::kRelation, record.database(), record.name()};
  if (record.has_table()) return {id, Decode(record.table())};
  if (record.has_view()) return {id, Decode(record.view())};
  if (record.has_function()) {
    id.space = ObjectId::Space::kFunction;
    return {id, FunctionDefinition{record.function().implementation()}};
  }
  const Record::Database& database = record.database_definition();
  return {ObjectId::Database(id.database), DatabaseDefinition{CommentOf(database), Decode(database.options())}};
}

}  // namespace millrace
