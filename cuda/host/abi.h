// What a kernel built by the host compiler and the program that loads it agree on.
#ifndef WF_ABI_H
#define WF_ABI_H

enum { WF_LANES = 32, WF_POISON = 0xa5 };

// The block that a thread of the operating system is running.
typedef struct wf_block {
  const void* args;
  unsigned char* shared;
  int index;
  int count;

  // The rest is set on the simulated device alone.
  int thread;
  unsigned long long serial;  // Differs for every block that the process runs.
  void (*preempt)(struct wf_block*);
  void (*barrier)(struct wf_block*, int line);
  // Waits for the warp. Returns the value of each lane, and after them their sum.
  const unsigned long long* (*exchange)(struct wf_block*, unsigned long long value, int line);
  void (*fail)(struct wf_block*, const char* reason);
} wf_block;

// What a kernel's library exports, as wf_exported_kernel.
typedef struct wf_kernel {
  void (*enter)(wf_block*);
  unsigned long arg_bytes;
  int threads;
} wf_kernel;

#endif
