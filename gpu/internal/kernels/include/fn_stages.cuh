// What the stages of a pipeline share: the live flags of a batch, and columns read through row numbers.
#pragma once
#include "fn_pipeline.cuh"

namespace wf::fn {

template <int N>
WF_FN bool lane_has(const bool (&flags)[N]) {
  bool any = false;
  WF_UNROLL
  for (int j = 0; j < N; j++) any |= flags[j];
  return any;
}

// The whole warp calls it.
template <int N>
WF_FN bool warp_has(const bool (&flags)[N]) {
  return ballot(lane_has(flags)) != 0;
}

// v, whose error counts only if the row is wanted.
template <class T>
WF_FN Value<T> only(bool wanted, Value<T> v) {
  return {v.value, v.valid, wanted ? v.error : 0};
}

// list[row], where NO_ROW stays so.
WF_FN Row follow(const Row* list, Row row) {
  const Row next = load(list + (row == NO_ROW ? 0 : row));
  return row == NO_ROW ? NO_ROW : next;
}

template <int N>
WF_FN void follow(const Row* list, const Row (&from)[N], Row (&to)[N]) {
  WF_UNROLL
  for (int j = 0; j < N; j++) to[j] = follow(list, from[j]);
}

// read for the wanted rows alone; the others get arbitrary safe values. If MAY_MISS, NO_ROW reads as null.
template <class T, bool MAY_MISS, class View, int N>
WF_FN Cells<T, View::NULLABLE || MAY_MISS, N> read_if(const View& view, const Row (&rows)[N], const bool (&wanted)[N]) {
  Cells<T, View::NULLABLE || MAY_MISS, N> cells;
  WF_UNROLL
  for (int j = 0; j < N; j++) {
    const bool present = wanted[j] && (!MAY_MISS || rows[j] != NO_ROW);
    if constexpr (!MAY_MISS && WARP > 1 && sizeof(T) <= 8) {
      // Some lane has a row, so there is a first one. Narrow loads under a condition would wait for each other.
      cells.values[j] = read_value(view, present ? rows[j] : 0, T{});
    } else {
      cells.values[j] = present ? read_value(view, rows[j], T{}) : T{};
    }
    cells.valid[j] = present && view.valid(rows[j]);
  }
  return cells;
}

// The source whose rows are those of another, looked up in a list and then, if there is one, in a second.
template <class Source>
struct FollowedRows {
  Source source;
  const Row* list;
  const Row* second;
  struct Tile {
    typename Source::Tile inner;
    const Row *list, *second;
    Row begin, end;
    WF_FN Row row(Row position) const {
      const Row row = follow(list, inner.row(position));
      return second ? follow(second, row) : row;
    }
  };
  WF_FN u32 tiles() const { return source.tiles(); }
  WF_FN Tile open(u32 tile) const {
    const typename Source::Tile inner = source.open(tile);
    return {inner, list, second, inner.begin, inner.end};
  }
};

}  // namespace wf::fn
