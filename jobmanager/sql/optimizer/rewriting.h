#pragma once

#include "jobmanager/sql/optimizer/optimizer.h"

// What several of the optimizer's passes use.
namespace millrace::logical {

// A stack of projections and filters, as expressions over the node beneath it.
struct Flattened {
  RelPtr base;
  Exprs columns;
  Exprs terms;

  // For the right input of a join that must see every row of `base`: makes the filters one more column, and adds it to
  // the join's condition.
  void MoveTermsInto(JoinOp& join, int left_width);
};
Flattened Flatten(const RelPtr& rel);

// Each column replaced by what computes it.
ExprPtr Substitute(const ExprPtr& expr, const Exprs& columns);
// The positions of the table's primary key among its physical columns.
std::vector<int> PrimaryKey(const ScanOp& scan);
// `a < b` for `b > a`. "" for a function that is no comparison of order or equality.
std::string_view Mirrored(std::string_view comparison);

inline bool Updates(const Rel& rel, const OptimizerOptions& options) { return rel.updates && !options.batch_mode; }

// Where inner joins pair tables that no condition relates, though another order would relate them: the same rows and
// columns by that order. Otherwise nullptr. `terms` are applied above `rel`.
RelPtr AvoidCrossJoins(const RelPtr& rel, const Exprs& terms);

// Makes a KeyedJoinOp of a JoinOp.
RelPtr ChooseJoinMethod(const Rel& rel, const OptimizerOptions& options);
// Makes a WindowAggregateOp of an AggregateOp that groups by a window. Others come back as they are.
RelPtr ChooseAggregateMethod(const RelPtr& rel, const OptimizerOptions& options);
RelPtr ChooseMatchMethod(const Rel& rel, const OptimizerOptions& options);

// Refuses a clause that needs a time attribute in this column.
[[noreturn]] void RefuseNoTimeAttribute(Position at, std::string_view clause, const Field& column);

}  // namespace millrace::logical
