// Deals rows out to parts by their hashes.
#pragma once
#include "values.cuh"

namespace wf {

// The hash is mixed again, so that the rows of a part still spread over a table, or over the parts of another seed.
struct PartOfHash {
  const u64* hashes;
  u64 seed, parts;
  WF_FN u8 operator()(Row row) const { return u8((hash_more(load(hashes + row), seed) >> 32) * parts >> 32); }
};

}  // namespace wf
