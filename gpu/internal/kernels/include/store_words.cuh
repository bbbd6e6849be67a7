// Small uploads.
#pragma once
#include "collective.cuh"

namespace wf {

struct StoredWord {
  u64* to;
  u64 value;
};

// Writes the first count of its own words.
template <int N>
struct StoreWords {
  u64 count;
  StoredWord words[N];

  WF_FN void run() const {
    for_each_item(count, [&](u32 i) { *words[i].to = words[i].value; });
  }
};

}  // namespace wf
