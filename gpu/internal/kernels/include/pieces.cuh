// Reads many columns as if they lay end to end, and helps the factories find their nulls.
#pragma once
#include "collective.cuh"

namespace wf {

// A column with rows. What the members after first mean is up to the reader.
struct Piece {
  u64 first, address, extra, width;
};

struct Pieces {
  const Piece* pieces;
  u64 count;

  // The last piece that starts at or before position.
  WF_FN Piece at(Row position) const {
    u32 low = 0;
    for (u32 size = u32(count); size > 1; size -= size / 2) {
      if (load(&pieces[low + size / 2].first) <= position) low += size / 2;
    }
    const Piece* p = pieces + low;
    return {load(&p->first), load(&p->address), load(&p->extra), load(&p->width)};
  }
};

// A piece is a bitmap, or null, and its first bit.
struct JoinedValidity {
  Pieces pieces;
  WF_FN bool operator()(Row position) const {
    const Piece piece = pieces.at(position);
    const u32 bit = u32(position - piece.first + piece.extra);
    return piece.address == 0 || (load(global_pointer<const u32>(piece.address) + bit / 32) >> (bit % 32) & 1);
  }
};

// A piece is offsets, and what to add to them.
struct JoinedOffset {
  Pieces pieces;
  WF_FN i32 operator()(Row position) const {
    const Piece piece = pieces.at(position);
    return i32(load(global_pointer<const u32>(piece.address) + (position - piece.first)) + u32(piece.extra));
  }
};

// A piece is dictionary indices of some width, and where its keys start in moved.
struct JoinedIndex {
  Pieces pieces;
  const u32* moved;  // Null if no key has moved.
  u64 moved_count;
  WF_FN u32 operator()(Row position) const {
    const Piece piece = pieces.at(position);
    // Words are aligned and buffers padded, and a valid index fits the low half of a wide one.
    const u64 at = piece.address + (position - piece.first) * piece.width;
    const u32 index = load(global_pointer<const u32>(at & ~u64(3))) >> (at % 4 * 8) & low_bits(i32(piece.width * 8));
    const u64 key = piece.extra + index;  // Under a null it may be anything.
    return key < moved_count ? load(moved + key) : index;
  }
};

// The int32 at each of a list of addresses.
struct IntAt {
  const u64* addresses;
  WF_FN i32 operator()(Row row) const { return load(global_pointer<const i32>(load(addresses + row))); }
};

// Whether a pair of an address and a size stands for a string, and not for a null.
struct PairIsValid {
  const u64* pairs;
  u64 null_address;
  WF_FN bool operator()(Row row) const { return load(pairs + 2 * u64(row)) != null_address; }
};

// Each row itself, or NO_ROW where a bitmap that starts at bit 0 is clear.
struct RowIfSet {
  const u32* bitmap;
  WF_FN Row operator()(Row row) const { return load(bitmap + row / 32) >> (row % 32) & 1 ? row : NO_ROW; }
};

}  // namespace wf
