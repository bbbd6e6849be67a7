// The range and the codes of a lone join key that is a stored column, which spare generating a kernel for each.
#pragma once
#include "fn_join.cuh"

namespace wf {

template <class View>
struct MeasureColumn {
  View view;
  u64 rows;
  u64* counters;
  u64* reply;

  WF_FN void run() const {
    fn::OrdinalRange range;
    for_each_item(u32(rows), [&](Row row) { range.add(view.valid(row), fn::valid(view.value(row))); });
    range.merge_into(counters + 1);
    reply_with_counters(counters, 2, reply);
  }
};

template <class View>
struct ColumnCodes {
  View view;
  fn::CodeDigit digit;
  WF_FN u64 operator()(Row row) const {
    return digit.alone(true, fn::Value<typename View::Value>{view.value(row), view.valid(row), 0});
  }
};

}  // namespace wf
