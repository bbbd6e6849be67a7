// The threads that help a launch with its blocks. Goroutines would do, but Go wakes its threads one after another,
// which on many cores takes as long as most kernels.
#include "team.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "run.h"

// A helper stays awake this long after a launch, as the next one tends to follow at once.
enum { LINGER_NANOSECONDS = 100000 };

// The part of a fill or a copy that makes one block.
enum { PIECE_BYTES = 512 << 10 };

typedef struct job {
  uintptr_t kernel;
  const void* args;
  int blocks, shared_bytes;
  int64_t next;
  int vacancies;  // For helpers.
  int helping;
  struct job* older;
} job;

// One team serves the process. The lock guards the list, the counts of threads and a job's vacancies.
static struct {
  pthread_mutex_t lock;
  pthread_cond_t posted, left;
  job* newest;
  unsigned posts;
  int threads;
} team = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, 0, 0};

static int64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000ll + t.tv_nsec;
}

#define LINGER_WHILE(condition) \
  for (const int64_t end = now() + LINGER_NANOSECONDS; (condition) && now() < end;) sched_yield()

static job* wanting_help(void) {
  job* j = team.newest;
  while (j && (j->vacancies == 0 || __atomic_load_n(&j->next, __ATOMIC_RELAXED) >= j->blocks)) j = j->older;
  return j;
}

// Threads that sleep on a lock wake one after another too, and it is never held for long.
static void lock(void) {
  while (pthread_mutex_trylock(&team.lock)) sched_yield();
}

static void* help(void* unused) {
  for (lock();;) {
    job* j = wanting_help();
    if (!j) {
      const unsigned seen = team.posts;
      pthread_mutex_unlock(&team.lock);
      LINGER_WHILE(__atomic_load_n(&team.posts, __ATOMIC_RELAXED) == seen);
      lock();
      if (team.posts == seen) pthread_cond_wait(&team.posted, &team.lock);
      continue;
    }
    j->vacancies--;
    __atomic_fetch_add(&j->helping, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&team.lock);
    wf_run(j->kernel, j->args, j->blocks, j->shared_bytes, &j->next);  // Without memory it takes no block.
    lock();
    if (__atomic_sub_fetch(&j->helping, 1, __ATOMIC_RELEASE) == 0) pthread_cond_broadcast(&team.left);
  }
  return unused;
}

int wf_spread(uintptr_t kernel, const void* args, int blocks, int shared_bytes, int cores) {
  job j = {kernel, args, blocks, shared_bytes, .vacancies = (blocks < cores ? blocks : cores) - 1};
  if (j.vacancies <= 0) return wf_run(kernel, args, blocks, shared_bytes, &j.next);

  lock();
  for (pthread_t thread; team.threads < j.vacancies && !pthread_create(&thread, NULL, help, NULL); team.threads++) {
    pthread_detach(thread);
  }
  j.older = team.newest;
  team.newest = &j;
  __atomic_fetch_add(&team.posts, 1, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&team.lock);
  pthread_cond_broadcast(&team.posted);

  const int ran = wf_run(kernel, args, blocks, shared_bytes, &j.next);

  LINGER_WHILE(__atomic_load_n(&j.helping, __ATOMIC_RELAXED) > 0);
  lock();
  job** link = &team.newest;
  while (*link != &j) link = &(*link)->older;
  *link = j.older;
  while (j.helping > 0) pthread_cond_wait(&team.left, &team.lock);
  pthread_mutex_unlock(&team.lock);
  return ran;
}

typedef struct {
  unsigned char* dst;
  const unsigned char* src;  // NULL for a fill.
  size_t bytes;
  int value;
} writing;

static void write_piece(wf_block* block) {
  const writing* w = block->args;
  const size_t at = (size_t)block->index * PIECE_BYTES, rest = w->bytes - at;
  const size_t bytes = rest < PIECE_BYTES ? rest : PIECE_BYTES;
  if (w->src) {
    memcpy(w->dst + at, w->src + at, bytes);
  } else {
    memset(w->dst + at, w->value, bytes);
  }
}

int wf_write(uintptr_t dst, uintptr_t src, int value, size_t bytes, int cores) {
  static const wf_kernel kernel = {write_piece, sizeof(writing), 1};
  const writing w = {(unsigned char*)dst, (const unsigned char*)src, bytes, value};
  return wf_spread((uintptr_t)&kernel, &w, (int)((bytes + PIECE_BYTES - 1) / PIECE_BYTES), 0, cores);
}
