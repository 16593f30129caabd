#pragma once

#include "jobmanager/sql/logical/algebra.h"

// Turns a subquery that reads columns of the query around it into something that can be joined with that query.
namespace millrace::sql {

// Stands in a subquery for a column of the block with this id, until the subquery is lifted.
ExprPtr OuterRef(int block, const Expr& column);
bool HasOuterRef(const Expr& expr);

// A subquery's rows for one outer row are `columns` of the rows of `rel` that meet `conditions`. Only those
// expressions read the outer row, and `rel` does not.
struct Lifted {
  logical::RelPtr rel;
  logical::Exprs columns;
  logical::Exprs conditions;
  // There is always exactly one row, as of an aggregate without keys: where `rel` has none, it reads as NULLs.
  bool padded = false;
};

// `outer` is the rows of the block. Without `may_pad`, the result is not padded.
Lifted Lift(const logical::RelPtr& subquery, int block, const logical::RelPtr& outer, bool may_pad);

// An expression of a lifted subquery, over the outer row of `outer_width` columns and then the subquery's `rel`.
ExprPtr BesideOuter(const ExprPtr& expr, int block, int outer_width);

// Joins each outer row with its rows of the subquery. Gives the outer columns, then the subquery's.
// `condition`, which may be nullptr, is over those columns. The join is kInner or kLeft.
logical::RelPtr JoinLifted(const logical::RelPtr& outer, int block, const Lifted& subquery, logical::JoinOp join,
                           logical::Position at);

}  // namespace millrace::sql
