#include "client/output/result_printer.h"

#include "client/output/printers.h"
#include "common/values/json_text.h"
#include "common/values/value_json.h"

namespace millrace {
namespace {

// A form with one line for each row.
class LinePrinter : public ResultPrinter {
 public:
  LinePrinter(const ResultShape& shape, TextWriter write)
      : shape_(shape),
        write_(std::move(write)),
        values_(TimeZone::Named(shape.time_zone), ValuePrinter::Bytes::kAsHex) {}

  void Print(const Batch& batch) final {
    for (size_t row = 0; row < batch.rows; ++row) AppendRow(batch, row);
    WriteOut();
  }

 protected:
  virtual void AppendRow(const Batch& batch, size_t row) = 0;

  void WriteOut() {
    write_(out_);
    out_.clear();
  }
  // Valid until the next call.
  std::string_view TextOf(const Type& type, const Column& column, size_t row) {
    if (type.IsText()) return column.text(row);
    value_.clear();
    values_.Append(type, column, row, value_);
    return value_;
  }
  void Separate(size_t position) {
    if (position > 0) out_ += ',';
  }

  const ResultShape shape_;
  std::string out_;

 private:
  const TextWriter write_;
  ValuePrinter values_;
  std::string value_;
};

class ChangelogPrinter final : public LinePrinter {
 public:
  ChangelogPrinter(const ResultShape& shape, TextWriter write) : LinePrinter(shape, std::move(write)) {
    out_ = R"({"columns":[)";
    for (size_t index = 0; index < shape.columns.size(); ++index) {
      Separate(index);
      out_ += R"({"name":)";
      AppendJsonString(shape.columns[index].name, out_);
      out_ += R"(,"type":)";
      AppendJsonString(shape.columns[index].type.ToString(), out_);
      out_ += '}';
    }
    out_ += "]}\n";
    WriteOut();
  }

 private:
  void AppendRow(const Batch& batch, size_t row) override {
    out_.append(R"({"op":")").append(ShortName(batch.change(row))).append(R"(","row":[)");
    for (size_t index = 0; index < batch.columns.size(); ++index) {
      Separate(index);
      if (batch.columns[index]->IsNull(row)) {
        out_ += "null";
      } else {
        AppendJsonString(TextOf(shape_.columns[index].type, *batch.columns[index], row), out_);
      }
    }
    out_ += "]}\n";
  }
};

class JsonPrinter final : public LinePrinter {
 public:
  JsonPrinter(const ResultShape& shape, TextWriter write)
      : LinePrinter(shape, std::move(write)), json_(TimeZone::Named(shape.time_zone)) {}

 private:
  void AppendRow(const Batch& batch, size_t row) override {
    if (shape_.updates) out_.append(R"({"op":")").append(ShortName(batch.change(row))).append(R"(","row":)");
    json_.AppendObject(shape_.columns, batch.columns, row, out_);
    out_ += shape_.updates ? "}\n" : "\n";
  }

  JsonValuePrinter json_;
};

class CsvPrinter final : public LinePrinter {
 public:
  CsvPrinter(const ResultShape& shape, TextWriter write) : LinePrinter(shape, std::move(write)) {
    if (shape.updates) out_ = "op,";
    for (size_t index = 0; index < shape.columns.size(); ++index) {
      Separate(index);
      AppendCell(shape.columns[index].name, true);
    }
    out_ += '\n';
    WriteOut();
  }

 private:
  // A spreadsheet would run it.
  static bool LooksLikeFormula(std::string_view text) {
    return !text.empty() && std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos &&
           (text[0] == '=' || text.find_first_not_of("0123456789.", 1) != std::string_view::npos);
  }

  void AppendCell(std::string_view text, bool is_users_text) {
    const bool guarded = is_users_text && LooksLikeFormula(text);
    // An empty cell without quotes is NULL.
    if (!guarded && !text.empty() && text.find_first_of(",\"\r\n") == std::string_view::npos) {
      out_ += text;
      return;
    }
    out_ += guarded ? "\"'" : "\"";
    for (const char character : text) out_.append(character == '"' ? 2 : 1, character);
    out_ += '"';
  }

  void AppendRow(const Batch& batch, size_t row) override {
    if (shape_.updates) out_.append(ShortName(batch.change(row))) += ',';
    for (size_t index = 0; index < batch.columns.size(); ++index) {
      Separate(index);
      const Type& type = shape_.columns[index].type;
      if (!batch.columns[index]->IsNull(row)) AppendCell(TextOf(type, *batch.columns[index], row), type.IsText());
    }
    out_ += '\n';
  }
};

}  // namespace

std::unique_ptr<ResultPrinter> MakeResultPrinter(OutputForm form, const ResultShape& shape, TextWriter write) {
  if (form == OutputForm::kChangelog) return std::make_unique<ChangelogPrinter>(shape, std::move(write));
  if (shape.updates && shape.is_bounded) {
    ResultShape final_shape = shape;
    final_shape.updates = false;
    return MakeFinalTablePrinter(shape.columns, MakeResultPrinter(form, final_shape, std::move(write)));
  }
  if (form == OutputForm::kCsv) return std::make_unique<CsvPrinter>(shape, std::move(write));
  if (form == OutputForm::kJson) return std::make_unique<JsonPrinter>(shape, std::move(write));
  return MakeTablePrinter(shape, std::move(write));
}

}  // namespace millrace
