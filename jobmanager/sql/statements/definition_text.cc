#include "jobmanager/sql/statements/definition_text.h"

#include <unordered_set>

#include "common/base/text.h"
#include "connectors/host/table_description.h"
#include "jobmanager/sql/parser/lexer.h"
#include "jobmanager/sql/parser/parser.h"

namespace millrace::sql {
namespace {

using Lines = std::vector<std::string>;

std::string QuotedList(const std::vector<std::string>& names) {
  std::vector<std::string> quoted;
  for (const std::string& name : names) quoted.push_back(QuoteName(name));
  return "(" + Join(quoted, ", ") + ")";
}

std::string Bracketed(const Lines& lines) { return "(\n  " + Join(lines, ",\n  ") + "\n)\n"; }

std::string CommentLine(const std::optional<std::string>& comment) {
  return comment ? "COMMENT " + QuoteString(*comment) + "\n" : "";
}

std::string WithClause(const Options& options) {
  Lines lines;
  for (const auto& [key, value] : RedactOptions(options))
    lines.push_back(QuoteString(key) + " = " + QuoteString(value));
  return lines.empty() ? "" : "WITH " + Bracketed(lines);
}

// As Flink writes a type in a definition, which is without the short names STRING and BYTES.
std::string TypeText(const Type& type) {
  const std::string null = type.nullable() ? "" : " NOT NULL";
  switch (type.id()) {
    case TypeId::kVarchar:
    case TypeId::kVarbinary:
      return fmt::format("{}({}){}", type.IsText() ? "VARCHAR" : "VARBINARY", type.length(), null);
    case TypeId::kTimestampLtz:
      return fmt::format("TIMESTAMP({}) WITH LOCAL TIME ZONE{}", type.precision(), null);
    case TypeId::kArray:
      return fmt::format("ARRAY<{}>{}", TypeText(type.element()), null);
    case TypeId::kMultiset:
      return fmt::format("MULTISET<{}>{}", TypeText(type.key()), null);
    case TypeId::kMap:
      return fmt::format("MAP<{}, {}>{}", TypeText(type.key()), TypeText(type.value()), null);
    case TypeId::kRow: {
      Lines fields;
      for (const Field& field : type.fields()) fields.push_back(QuoteName(field.name) + " " + TypeText(field.type));
      return fmt::format("ROW<{}>{}", Join(fields, ", "), null);
    }
    default:
      return type.ToString();
  }
}

std::string ColumnText(const ColumnDefinition& column) {
  Lines parts{QuoteName(column.name)};
  if (column.kind != ColumnDefinition::Kind::kComputed) parts.push_back(TypeText(column.type));
  if (column.kind != ColumnDefinition::Kind::kPhysical) parts.push_back(ColumnExtras(column));
  if (column.comment) parts.push_back("COMMENT " + QuoteString(*column.comment));
  return Join(parts, " ");
}

// Each gives the kind of object, and what follows its name.
std::pair<std::string_view, std::string> Parts(const TableDefinition& table) {
  Lines elements;
  for (const ColumnDefinition& column : table.columns) elements.push_back(ColumnText(column));
  if (!table.watermark.empty()) {
    elements.push_back(fmt::format("WATERMARK FOR {} AS {}", QuoteName(table.watermark_column), table.watermark));
  }
  if (!table.primary_key.empty()) {
    elements.push_back(fmt::format("CONSTRAINT {} PRIMARY KEY {} NOT ENFORCED", QuoteName(table.primary_key_name),
                                   QuotedList(table.primary_key)));
  }
  const std::string partitions =
      table.partition_keys.empty() ? "" : "PARTITIONED BY " + QuotedList(table.partition_keys) + "\n";
  return {"TABLE", (elements.empty() ? "\n" : Bracketed(elements)) + CommentLine(table.comment) + partitions +
                       WithClause(table.options)};
}

// A view's query may hold OPTIONS hints.
std::string RedactQuery(const std::string& query) {
  Lexer lexer(query, {1, 1});
  std::string shown;
  const char* copied = query.data();
  bool in_hint = false;
  std::string key;
  bool after_equals = false;
  for (Token token = lexer.Next(); token.kind != Token::Kind::kEnd; token = lexer.Next()) {
    if (token.Is("/*+") || token.Is("*/")) in_hint = token.Is("/*+");
    if (in_hint && after_equals) {
      shown.append(copied, token.source.data()) += QuoteString(RedactOptions({{key, token.value}}).begin()->second);
      copied = token.source.data() + token.source.size();
    }
    after_equals = token.Is("=");
    if (!after_equals) key = token.value;
  }
  return shown.append(copied, query.data() + query.size());
}

std::pair<std::string_view, std::string> Parts(const ViewDefinition& view) {
  Lines columns;
  for (const Field& column : view.columns) columns.push_back(QuoteName(column.name));
  return {"VIEW", Bracketed(columns) + CommentLine(view.comment) + "AS " + RedactQuery(view.query) + "\n"};
}

std::pair<std::string_view, std::string> Parts(const DatabaseDefinition& database) {
  return {"DATABASE", "\n" + CommentLine(database.comment) + WithClause(database.options)};
}

std::pair<std::string_view, std::string> Parts(const FunctionDefinition& function) {
  return {"FUNCTION", "\nAS " + QuoteString(function.implementation) + "\n"};
}

Lines LinesOf(const ObjectId& id, const Definition& definition) {
  Lines lines;
  for (const std::string& line : Split(CreateStatementOf(id, definition, false), '\n')) {
    lines.emplace_back(Trim(line.ends_with(',') ? line.substr(0, line.size() - 1) : line));
  }
  return lines;
}

std::string LinesOnlyIn(const Lines& lines, const Lines& others, std::string_view label) {
  constexpr int kMostShown = 20;
  const std::unordered_set<std::string> known(others.begin(), others.end());
  std::string text;
  int count = 0;
  for (const std::string& line : lines) {
    if (!known.contains(line) && ++count <= kMostShown) text += fmt::format("\n  {} {}", label, Excerpt(line, 200));
  }
  return count > kMostShown ? text + fmt::format("\n  {} {} more lines", label, count - kMostShown) : text;
}

}  // namespace

std::string ColumnExtras(const ColumnDefinition& column) {
  if (column.kind == ColumnDefinition::Kind::kPhysical) return "";
  if (column.kind == ColumnDefinition::Kind::kComputed) return "AS " + column.expression;
  return fmt::format("METADATA{}{}", column.metadata_key ? " FROM " + QuoteString(*column.metadata_key) : "",
                     column.is_virtual ? " VIRTUAL" : "");
}

std::string CreateStatementOf(const ObjectId& id, const Definition& definition, bool temporary) {
  const auto [kind, rest] = std::visit([](const auto& object) { return Parts(object); }, definition);
  return fmt::format("CREATE {}{} {}.{}{} {}", temporary ? "TEMPORARY " : "", kind, QuoteName(kCatalogName),
                     QuoteName(id.database), id.name.empty() ? "" : "." + QuoteName(id.name), rest);
}

std::string DescribeDifference(const ObjectId& id, const Definition& stored, const Definition& wanted) {
  const Lines before = LinesOf(id, stored);
  const Lines after = LinesOf(id, wanted);
  const std::string text = LinesOnlyIn(before, after, "stored:") + LinesOnlyIn(after, before, "here:  ");
  if (!text.empty()) return text;
  if (before != after) return "\n  the columns are in another order";
  return std::holds_alternative<ViewDefinition>(stored) ? "\n  the tables that it reads differ"
                                                        : "\n  a secret option differs";
}

}  // namespace millrace::sql
