#include <gtest/gtest.h>

#include <random>

#include "common/base/error.h"
#include "common/columns/batch_wire.h"
#include "common/columns/column_builder.h"
#include "common/columns/row_collector.h"
#include "common/expressions/expr_proto.h"
#include "common/rows/keys.h"
#include "common/rows/sort_key.h"
#include "common/values/value_text.h"

namespace millrace {
namespace {

const Schema kSchema = {{"b", Type::Boolean()},
                        {"i", Type::BigInt()},
                        {"d", Type::Double()},
                        {"n", Type::Decimal(38, 2)},
                        {"t3", Type::Timestamp(3)},
                        {"t9", Type::Timestamp(9)},
                        {"s", Type::String()},
                        {"a", Type::Array(Type::Row({{"x", Type::Int()}, {"y", Type::String()}}))},
                        {"r", Type::Row({{"p", Type::Array(Type::Int())}, {"q", Type::Bytes()}})}};

// Few distinct values, so that equal ones meet.
void AppendRandom(const Type& type, std::mt19937& random, ColumnBuilder& out) {
  const int64_t small = static_cast<int64_t>(random() % 5) - 2;
  if (random() % 6 == 0) return out.AppendNull();
  switch (type.layout()) {
    case Layout::kByte:
      return out.Append<uint8_t>(small > 0);
    case Layout::kInt64:
      return out.Append(small * 1000);
    case Layout::kDouble:
      return out.Append(static_cast<double>(small) / 4);
    case Layout::kInt128:
      return out.Append(type.IsTimestamp() ? MakeTimestamp(small, type.precision() > 3 ? random() % 2 : 0)
                                           : small * (Int128{1} << 70));
    case Layout::kString:
      return out.AppendText(std::string(random() % 4 * 6, 'a') +
                            std::string(random() % 2, static_cast<char>(random() % 2 * 'b')));
    case Layout::kList: {
      const size_t first = out.child(0).size();
      for (int64_t left = small; left > 0; --left) AppendRandom(type.element(), random, out.child(0));
      return out.CloseList(first);
    }
    case Layout::kStruct:
      for (size_t field = 0; field < type.fields().size(); ++field)
        AppendRandom(type.fields()[field].type, random, out.child(field));
      return out.CloseStruct();
  }
}

Batch RandomBatch(unsigned seed, size_t rows) {
  std::mt19937 random(seed);
  Batch batch{.rows = rows};
  for (const Field& field : kSchema) {
    ColumnBuilder column(field.type);
    for (size_t row = 0; row < rows; ++row) AppendRandom(field.type, random, column);
    batch.columns.push_back(column.Finish());
  }
  return batch;
}

std::vector<std::string> Texts(const std::vector<ColumnPtr>& columns, size_t rows) {
  std::vector<std::string> texts;
  const ColumnPtr table = StructColumn(columns, rows);
  for (size_t row = 0; row < rows; ++row) texts.push_back(ValuePrinter().Print(Type::Row(kSchema), *table, row));
  return texts;
}

TEST(ColumnsTest, RowsSurviveSlicingTheWireAndTheRowCodec) {
  const RowCodec codec(TypesOf(kSchema));
  for (unsigned seed = 0; seed < 30; ++seed) {
    const Batch batch = RandomBatch(seed, 1 + seed * 3);
    const std::vector<std::string> expected = Texts(batch.columns, batch.rows);
    const Batch parts[] = {Slice(batch, 0, seed), Slice(batch, seed, batch.rows - seed)};
    auto wire = std::make_shared<std::string>();
    EncodeBatch(Concatenate(parts), *wire);
    EXPECT_EQ(Texts(DecodeBatch(wire).columns, batch.rows), expected);

    EncodedRows encoded;
    codec.Encode(batch.columns, batch.rows, encoded);
    std::vector<const char*> rows;
    for (size_t row = 0; row < batch.rows; ++row) rows.push_back(encoded[row].data());
    EXPECT_EQ(Texts(codec.Decode(rows), batch.rows), expected);
  }
}

TEST(ColumnsTest, ABatchThatIsCutShortIsRefused) {
  std::string wire;
  EncodeBatch(RandomBatch(1, 20), wire);
  for (size_t size = 0; size < wire.size(); size += 17) {
    EXPECT_THROW(DecodeBatch(std::make_shared<std::string>(wire, 0, size)), Error) << size;
  }
}

TEST(ColumnsTest, KeysHashesAndSortKeysAgreeWithComparison) {
  const Batch batch = RandomBatch(7, 60);
  for (size_t field = 0; field < kSchema.size(); ++field) {
    const std::vector<ColumnPtr> column = {batch.columns[field]};
    Keys keys;
    KeyEncoder({kSchema[field].type}).Encode(column, batch.rows, keys);
    EncodedRows sorted;
    EncodeSortKeys(column, batch.rows, std::vector<SortColumn>(1), sorted);
    for (size_t pair = 0; pair < batch.rows * batch.rows; ++pair) {
      const size_t a = pair / batch.rows;
      const size_t b = pair % batch.rows;
      const int order = CompareValues(*column[0], a, *column[0], b);
      ASSERT_TRUE((keys[a].bytes == keys[b].bytes) == (order == 0) && (order != 0 || keys[a].hash == keys[b].hash) &&
                  (sorted[a] < sorted[b]) == (order < 0))
          << kSchema[field].name << ": rows " << a << " and " << b;
    }
  }
}

TEST(ColumnsTest, PrefixesAndEncodedRowsAgreeWithSortKeys) {
  const RowCodec codec(TypesOf(kSchema));
  const Batch mixed = RandomBatch(11, 120);
  for (int variant = 0; variant < 8 * 7; ++variant) {
    const std::vector<SortColumn> order = {{variant / 8, (variant & 1) != 0, (variant & 2) != 0}, {1, true, false}};
    // Keys without NULLs are encoded in another way.
    std::vector<RowIndex> kept;
    for (RowIndex row = 0; row < mixed.rows; ++row) {
      const bool has_null = mixed.columns[variant / 8]->IsNull(row) || mixed.columns[1]->IsNull(row);
      if ((variant & 4) == 0 || !has_null) kept.push_back(row);
    }
    const Batch batch = Gather(mixed, kept);
    EncodedRows rows;
    EncodedRows keys;
    EncodedRows mixed_keys;
    std::vector<uint64_t> prefixes;
    codec.Encode(batch.columns, batch.rows, rows);
    EncodeSortKeys(batch.columns, batch.rows, order, keys);
    EncodeSortKeys(mixed.columns, mixed.rows, order, mixed_keys);
    FindSortPrefixes(*batch.columns[variant / 8], kSchema[variant / 8].type, order[0], prefixes);
    for (size_t a = 0; a < batch.rows; ++a) {
      ASSERT_EQ(keys[a], mixed_keys[kept[a]]) << variant;
      for (size_t b = 0; b < batch.rows; ++b) {
        ASSERT_EQ(CompareRows(codec, order, rows[a].data(), rows[b].data()) < 0, keys[a] < keys[b]) << variant;
        ASSERT_TRUE(prefixes[a] >= prefixes[b] || keys[a] < keys[b]) << variant;
      }
    }
  }
}

TEST(ColumnsTest, CollectedRowsOutliveTheirBatches) {
  RowCollector collector;
  const std::vector<RowIndex> picked = {7, 0, 3, 3, 9};
  for (unsigned round = 0; round < 3; ++round) {
    std::vector<std::string> expected;
    std::vector<Change> changes;
    for (unsigned part = 0; part < 3; ++part) {
      Batch batch = RandomBatch(3 * round + part, 10);
      if (part == round && round < 2) batch.changes = ChangeColumn(std::vector(10, Change::kDelete));
      collector.Add(batch, picked);
      for (const RowIndex row : picked) {
        expected.push_back(Texts(batch.columns, batch.rows)[row]);
        changes.push_back(batch.change(row));
      }
    }
    const Batch collected = collector.Take();
    EXPECT_EQ(Texts(collected.columns, collected.rows), expected);
    for (size_t row = 0; row < collected.rows; ++row) EXPECT_EQ(collected.change(row), changes[row]);
    EXPECT_EQ(collected.changes == nullptr, round == 2);
  }
}

TEST(ColumnsTest, EveryKeyGroupBelongsToTheSubtaskThatItsRowsGoTo) {
  for (int parallelism = 1; parallelism <= kKeyGroups; ++parallelism) {
    for (int group = 0; group < kKeyGroups; ++group) {
      ASSERT_TRUE(KeyGroupRange::Of(SubtaskOf(group, parallelism), parallelism).Contains(group));
    }
  }
}

TEST(ColumnsTest, ADeepExpressionSurvivesProtobuf) {
  ExprPtr sum = ColumnRef(0, Type::Int());
  for (int term = 0; term < 500; ++term) sum = RawCall("+", Type::Int(), {sum, Int64Literal(Type::Int(), term % 3)});
  proto::Expr parsed;
  ASSERT_TRUE(parsed.ParseFromString(ToProto(*sum).SerializeAsString()));
  EXPECT_TRUE(SameExpr(*FromProto(parsed), *sum));
}

}  // namespace
}  // namespace millrace
