// Views of columns, which package layout names and fills in. They nest as the types do.
//
// Every view, and every group of views, has:
//   equals(a, other, b)   whether row a equals row b of a view of the same type; nulls are equal, and so are NaNs
//   hash(row, seed)       agrees with equals
//   holds<NULLS, NANS>(row)   whether the row has a null, or a NaN, at any depth
// A single view also has valid(row), and a flat one has value(row), which is safe and arbitrary on a null.
#pragma once
#include "values.cuh"

namespace wf {

template <bool Nullable>
struct Validity {
  const u32* words;
  u64 first_bit;
  WF_FN bool valid(Row row) const {
    if constexpr (!Nullable) return true;
    const u32 bit = u32(first_bit) + row;
    return load(words + bit / 32) >> (bit % 32) & 1;
  }
  // The bits of 32 rows, from a multiple of 32.
  WF_FN u32 valid_word(Row first) const {
    if constexpr (!Nullable) return ~0u;
    return funnel_right(load(words + first / 32), load(words + first / 32 + 1), u32(first_bit));
  }
};

// Gives Self the rules for nulls, around its members for rows that are valid.
template <class Self, bool Nullable>
struct NullRules : Validity<Nullable> {
  static constexpr bool NULLABLE = Nullable;
  WF_FN const Self& self() const { return static_cast<const Self&>(*this); }

  template <class Other>
  WF_FN bool equals(Row a, const Other& other, Row b) const {
    const bool valid_a = this->valid(a), valid_b = other.valid(b);
    return valid_a && valid_b ? self().valid_equals(a, other, b) : valid_a == valid_b;
  }
  WF_FN u64 hash(Row row, u64 seed) const {
    return this->valid(row) ? self().valid_hash(row, seed) : hash_more(seed, 0x6A09E667F3BCC909ull);
  }
  template <bool NULLS, bool NANS>
  WF_FN bool holds(Row row) const {
    return this->valid(row) ? self().template valid_holds<NULLS, NANS>(row) : NULLS;
  }

  // What a flat view needs; nested views hide these.
  template <class Other>
  WF_FN bool valid_equals(Row a, const Other& other, Row b) const {
    return equal_values(self().value(a), other.value(b));
  }
  WF_FN u64 valid_hash(Row row, u64 seed) const { return hash_value(seed, self().value(row)); }
  template <bool NULLS, bool NANS>
  WF_FN bool valid_holds(Row row) const {
    return NANS && is_nan_value(self().value(row));
  }
};

template <class T, bool Nullable>
struct FixedView : NullRules<FixedView<T, Nullable>, Nullable> {
  using Value = T;
  const T* data;
  WF_FN T value(Row row) const { return load(data + row); }
};

template <bool Nullable>
struct BoolView : NullRules<BoolView<Nullable>, Nullable> {
  using Value = bool;
  const u8* data;
  WF_FN bool value(Row row) const { return load(data + row) != 0; }
};

template <bool Nullable>
struct StringView : NullRules<StringView<Nullable>, Nullable> {
  using Value = Str;
  const u32* offsets;
  const u8* bytes;
  WF_FN Str value(Row row) const {
    const u32 begin = load(offsets + row);
    return {bytes + begin, load(offsets + row + 1) - begin};
  }
};

// A dictionary read by value. No valid row refers to a null key.
template <class Keys, class Index, bool Nullable>
struct DictionaryView : NullRules<DictionaryView<Keys, Index, Nullable>, Nullable> {
  using Value = typename Keys::Value;
  Keys keys;
  const Index* indices;
  WF_FN Value value(Row row) const { return this->valid(row) ? keys.value(Row(load(indices + row))) : Value{}; }
  // A NaN key equals itself under every option.
  template <bool NULLS, bool NANS>
  WF_FN bool valid_holds(Row) const {
    return false;
  }
};

template <class Child, bool Nullable>
struct ListView : NullRules<ListView<Child, Nullable>, Nullable> {
  Child child;
  const u32* offsets;
  WF_FN Row begin(Row row) const { return load(offsets + row); }
  WF_FN u32 size(Row row) const { return begin(row + 1) - begin(row); }

  template <class Other>
  WF_FN bool valid_equals(Row a, const Other& other, Row b) const {
    const u32 n = size(a), from = begin(a), other_from = other.begin(b);
    bool equal = n == other.size(b);
    WF_NO_UNROLL
    for (u32 i = 0; equal && i < n; i++) equal = child.equals(from + i, other.child, other_from + i);
    return equal;
  }
  WF_FN u64 valid_hash(Row row, u64 seed) const {
    seed = hash_more(seed, size(row));
    WF_NO_UNROLL
    for (Row i = begin(row), end = begin(row + 1); i < end; i++) seed = child.hash(i, seed);
    return seed;
  }
  template <bool NULLS, bool NANS>
  WF_FN bool valid_holds(Row row) const {
    bool found = false;
    WF_NO_UNROLL
    for (Row i = begin(row), end = begin(row + 1); !found && i < end; i++) found = child.template holds<NULLS, NANS>(i);
    return found;
  }
};

template <class Fields, bool Nullable>
struct StructView : NullRules<StructView<Fields, Nullable>, Nullable> {
  Fields fields;
  template <class Other>
  WF_FN bool valid_equals(Row a, const Other& other, Row b) const {
    return fields.equals(a, other.fields, b);
  }
  WF_FN u64 valid_hash(Row row, u64 seed) const { return fields.hash(row, hash_more(seed, 1)); }
  template <bool NULLS, bool NANS>
  WF_FN bool valid_holds(Row row) const {
    return fields.template holds<NULLS, NANS>(row);
  }
};

// Rows that are all alike: the nulls of the Empty type, or the fields of a struct that has none.
template <bool Valid>
struct BlankView {
  using Value = bool;
  static constexpr bool NULLABLE = !Valid;
  u64 unused;
  WF_FN bool valid(Row) const { return Valid; }
  WF_FN bool value(Row) const { return false; }
  template <class Other>
  WF_FN bool equals(Row, const Other&, Row) const {
    return true;
  }
  WF_FN u64 hash(Row, u64 seed) const { return seed; }
  template <bool NULLS, bool NANS>
  WF_FN bool holds(Row) const {
    return NULLS && !Valid;
  }
};

// Two views or groups.
template <class A, class B>
struct ViewPair {
  A first;
  B second;
  template <class Other>
  WF_FN bool equals(Row a, const Other& other, Row b) const {
    return first.equals(a, other.first, b) && second.equals(a, other.second, b);
  }
  WF_FN u64 hash(Row row, u64 seed) const { return second.hash(row, first.hash(row, seed)); }
  template <bool NULLS, bool NANS>
  WF_FN bool holds(Row row) const {
    return first.template holds<NULLS, NANS>(row) || second.template holds<NULLS, NANS>(row);
  }
};

// N views of one type, in a loop, so that a wide table compiles as fast as a narrow one.
template <class View, int N>
struct ViewArray {
  View views[N];
  template <class Other>
  WF_FN bool equals(Row a, const Other& other, Row b) const {
    bool equal = true;
    WF_NO_UNROLL
    for (int i = 0; equal && i < N; i++) equal = views[i].equals(a, other.views[i], b);
    return equal;
  }
  WF_FN u64 hash(Row row, u64 seed) const {
    for (int i = 0; i < N; i++) seed = views[i].hash(row, seed);
    return seed;
  }
  template <bool NULLS, bool NANS>
  WF_FN bool holds(Row row) const {
    bool found = false;
    WF_NO_UNROLL
    for (int i = 0; i < N; i++) found |= views[i].template holds<NULLS, NANS>(row);
    return found;
  }
};

}  // namespace wf
