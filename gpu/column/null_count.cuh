namespace wf {

struct NullCountArgs {
  const u32* words;
  u64 first_bit, end_bit;
  u64* counter;
  u64* reply;
};

WF_KERNEL(NullCountArgs, args) {
  const u64 words = (args.end_bit + 31) / 32;
  const u64 stride = u64(grid_blocks()) * BLOCK;
  u32 nulls = 0;
  for (u64 i = u64(block_index()) * BLOCK + thread_index(); i < words; i += stride) {
    u32 clear = ~load(args.words + i);
    if (i == 0) clear &= ~0u << args.first_bit;
    if (i == args.end_bit / 32) clear &= (1u << (args.end_bit % 32)) - 1;
    nulls += popcount(clear);
  }
  nulls = warp_add(nulls);
  if (lane() != 0) return;
  // One word counts the nulls in its low half and the finished warps in its high half, so the
  // last warp sees the total with no fence.
  const u64 mine = u64(1) << 32 | nulls;
  const u64 total = atomic_add(args.counter, mine) + mine;
  if (total >> 32 == stride / WARP) {
    *args.reply = u32(total);
    store_relaxed(args.counter, u64(0));
  }
}

}  // namespace wf
