// The simulated device. Blocks run one after another in a random order, and the threads of a block are fibers. At
// every barrier and collective, and at some atomics, a random one of the fibers that can run takes over.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fiber.h"
#include "run.h"

enum {
  STACK_BYTES = 512 * 1024,
  GUARD_BYTES = 64 * 1024,
  SHARED_CANARY_BYTES = 256,
  // A block that makes this many atomic accesses between two meetings is taken to wait for what will never happen.
  SPIN_LIMIT = 1 << 28,
};

// A place where threads wait for one another: the block's barrier, or a warp's collective.
typedef struct {
  int arrived;
  int line;
} meeting;

typedef struct {
  meeting meeting;
  // A lane may reach the next collective while others still read this one's values, but no further.
  int phase;
  unsigned long long values[2][WF_LANES + 1];
} warp;

struct wf_simulator {
  wf_block block;  // First, so that a kernel's wf_block* is the simulator.
  const wf_kernel* kernel;
  uint64_t random;
  int finished;
  int spins;
  int ready_count;
  int ready[WF_MAX_THREADS];
  meeting barrier;
  warp warps[WF_MAX_THREADS / WF_LANES];
  wf_fiber caller;
  wf_fiber fibers[WF_MAX_THREADS];
  char* stacks;
  char message[WF_MESSAGE_BYTES];
  _Alignas(16) unsigned char args[WF_MAX_ARG_BYTES];
  _Alignas(16) unsigned char shared[WF_MAX_SHARED_BYTES + SHARED_CANARY_BYTES];
};

static _Thread_local wf_simulator* running;
static unsigned long long blocks_run;

static uint32_t random_below(wf_simulator* s, uint32_t bound) {
  s->random = s->random * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)((s->random >> 32) * bound >> 32);
}

// Abandons the block's fibers and returns to wf_simulate.
static void leave(wf_simulator* s) { wf_fiber_switch(&s->fibers[s->block.thread], &s->caller); }

static void fail(wf_block* block, const char* reason) {
  wf_simulator* s = (wf_simulator*)block;
  snprintf(s->message, sizeof s->message, "block %d, thread %d: %s", block->index, block->thread, reason);
  leave(s);
}

static void fail_deadlock(wf_simulator* s) {
  const meeting* stuck = &s->barrier;
  for (int i = 0; i < s->kernel->threads / WF_LANES; i++) {
    if (s->warps[i].meeting.arrived) stuck = &s->warps[i].meeting;
  }
  char reason[128];
  snprintf(reason, sizeof reason, "deadlock: only %d threads reached the %s on line %d", stuck->arrived,
           stuck == &s->barrier ? "barrier" : "warp collective", stuck->line);
  fail(&s->block, reason);
}

static int take_ready(wf_simulator* s) {
  const uint32_t i = random_below(s, s->ready_count);
  const int thread = s->ready[i];
  s->ready[i] = s->ready[--s->ready_count];
  return thread;
}

// Suspends the running thread until it has been made ready and is picked.
static void suspend(wf_simulator* s) {
  if (s->ready_count == 0) fail_deadlock(s);
  const int from = s->block.thread, to = take_ready(s);
  s->block.thread = to;
  if (to != from) wf_fiber_switch(&s->fibers[from], &s->fibers[to]);
}

static void preempt(wf_block* block) {
  wf_simulator* s = (wf_simulator*)block;
  if (++s->spins == SPIN_LIMIT) fail(block, "deadlock: the block spins without end");
  if (random_below(s, 2)) return;
  s->ready[s->ready_count++] = block->thread;
  suspend(s);
}

// Counts the running thread in. The last of the size threads from first makes them all ready, and gets 1.
static int arrive(wf_simulator* s, meeting* m, int first, int size, int line) {
  if (m->arrived && m->line != line) {
    char reason[128];
    snprintf(reason, sizeof reason, "divergence: threads meet from lines %d and %d", m->line, line);
    fail(&s->block, reason);
  }
  m->line = line;
  if (++m->arrived < size) return 0;
  m->arrived = s->spins = 0;
  for (int i = 0; i < size; i++) s->ready[s->ready_count++] = first + i;
  return 1;
}

static void barrier(wf_block* block, int line) {
  wf_simulator* s = (wf_simulator*)block;
  arrive(s, &s->barrier, 0, s->kernel->threads, line);
  suspend(s);
}

static const unsigned long long* exchange(wf_block* block, unsigned long long value, int line) {
  wf_simulator* s = (wf_simulator*)block;
  const int lane = block->thread % WF_LANES;
  warp* w = &s->warps[block->thread / WF_LANES];
  unsigned long long* values = w->values[w->phase];
  values[lane] = value;
  values[WF_LANES] = value + (w->meeting.arrived ? values[WF_LANES] : 0);
  w->phase ^= arrive(s, &w->meeting, block->thread - lane, WF_LANES, line);
  suspend(s);
  return values;
}

static void thread_main(void) {
  wf_simulator* s = running;
  s->kernel->enter(&s->block);
  if (++s->finished == s->kernel->threads) leave(s);
  suspend(s);
}

static void run_block(wf_simulator* s, int index, int shared_bytes) {
  s->block.index = index;
  s->block.serial = __atomic_add_fetch(&blocks_run, 1, __ATOMIC_RELAXED);
  s->finished = s->spins = s->barrier.arrived = 0;
  s->ready_count = s->kernel->threads;
  for (int i = 0; i < s->kernel->threads; i++) {
    s->ready[i] = i;
    s->warps[i / WF_LANES].meeting.arrived = 0;
    // Staggered, or the tops of all stacks would fall in one set of the cache.
    wf_fiber_start(&s->fibers[i], s->stacks + (size_t)i * STACK_BYTES, STACK_BYTES - i % 61 * 320, thread_main);
  }
  memset(s->shared, WF_POISON, shared_bytes + SHARED_CANARY_BYTES);

  s->block.thread = take_ready(s);
  wf_fiber_switch(&s->caller, &s->fibers[s->block.thread]);

  for (int i = 0; i < SHARED_CANARY_BYTES && !s->message[0]; i++) {
    if (s->shared[shared_bytes + i] != WF_POISON) {
      snprintf(s->message, sizeof s->message, "block %d wrote past its %d bytes of shared memory", index, shared_bytes);
    }
  }
}

static uint32_t gcd(uint32_t a, uint32_t b) { return b ? gcd(b, a % b) : a; }

const char* wf_simulate(wf_simulator* s, uintptr_t kernel, const void* args, int blocks, int shared_bytes,
                        uint64_t seed) {
  running = s;
  s->kernel = (const wf_kernel*)kernel;
  s->random = seed;
  s->block.count = blocks;
  s->message[0] = 0;
  memcpy(s->args, args, s->kernel->arg_bytes);

  // A stride that is coprime with the number of blocks visits each once.
  uint32_t index = random_below(s, blocks), stride;
  do stride = 1 + random_below(s, blocks);
  while (gcd(stride, blocks) != 1);
  for (int i = 0; i < blocks && !s->message[0]; i++, index = (index + stride) % blocks) {
    run_block(s, (int)index, shared_bytes);
  }
  return s->message[0] ? s->message : NULL;
}

wf_simulator* wf_simulator_new(void) {
  wf_simulator* s = calloc(1, sizeof *s);
  if (!s) return NULL;
  s->stacks = mmap(NULL, (size_t)WF_MAX_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (s->stacks == MAP_FAILED) {
    free(s);
    return NULL;
  }
  for (size_t i = 0; i < WF_MAX_THREADS; i++) mprotect(s->stacks + i * STACK_BYTES, GUARD_BYTES, PROT_NONE);
  s->block = (wf_block){
      .args = s->args, .shared = s->shared, .preempt = preempt, .barrier = barrier, .exchange = exchange, .fail = fail};
  return s;
}

void wf_simulator_free(wf_simulator* s) {
  munmap(s->stacks, (size_t)WF_MAX_THREADS * STACK_BYTES);
  free(s);
}
