#include "common/values/value_json.h"

#include <cmath>

#include "common/values/json_text.h"

namespace millrace {

void JsonValuePrinter::Append(const Type& type, const Column& column, size_t row, std::string& out) {
  if (column.IsNull(row)) {
    out += "null";
  } else if (type.id() == TypeId::kBoolean) {
    out += column.values<uint8_t>()[row] != 0 ? "true" : "false";
  } else if (type.id() == TypeId::kRow) {
    AppendObject(type.fields(), column.children(), row, out);
  } else if (type.IsNested()) {
    AppendList(type, column.child(0), column.values<ListRef>()[row], out);
  } else if (type.IsNumeric() && (!type.IsFloating() || std::isfinite(column.values<double>()[row]))) {
    texts_.Append(type, column, row, out);
  } else {
    AppendAsString(type, column, row, out);
  }
}

void JsonValuePrinter::AppendAsString(const Type& type, const Column& column, size_t row, std::string& out) {
  if (column.IsNull(row)) {
    out += "null";
  } else if (type.IsText()) {
    AppendJsonString(column.text(row), out);
  } else {
    text_.clear();
    texts_.Append(type, column, row, text_);
    AppendJsonString(text_, out);
  }
}

void JsonValuePrinter::AppendObject(const Schema& fields, const std::vector<ColumnPtr>& columns, size_t row,
                                    std::string& out) {
  out += '{';
  for (size_t index = 0; index < fields.size(); ++index) {
    if (index > 0) out += ',';
    AppendJsonString(fields[index].name, out);
    out += ':';
    Append(fields[index].type, *columns[index], row, out);
  }
  out += '}';
}

void JsonValuePrinter::AppendList(const Type& type, const Column& elements, ListRef list, std::string& out) {
  const bool is_array = type.id() == TypeId::kArray;
  out += is_array ? '[' : '{';
  for (size_t row = list.offset; row < list.offset + list.size; ++row) {
    if (row > list.offset) out += ',';
    if (is_array) {
      Append(type.element(), elements, row, out);
      continue;
    }
    if (elements.child(0).IsNull(row)) {
      out += R"("null")";
    } else {
      AppendAsString(type.key(), elements.child(0), row, out);
    }
    out += ':';
    Append(type.value(), elements.child(1), row, out);
  }
  out += is_array ? ']' : '}';
}

}  // namespace millrace
