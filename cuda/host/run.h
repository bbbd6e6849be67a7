// The two ways to run a kernel's blocks on the host.
#ifndef WF_RUN_H
#define WF_RUN_H

#include <stddef.h>
#include <stdint.h>

#include "abi.h"

enum { WF_MAX_THREADS = 1024, WF_MAX_ARG_BYTES = 32768, WF_MAX_SHARED_BYTES = 223 * 1024, WF_MESSAGE_BYTES = 512 };

// Loads a kernel's library. Returns 0, and writes the reason to message, if it cannot.
uintptr_t wf_load(const char* path, void** library, char* message);
size_t wf_arg_bytes(uintptr_t kernel);

// Runs blocks, taking their numbers from *next, until none is left. Returns 0 if memory ran out first.
int wf_run(uintptr_t kernel, const void* args, int blocks, int shared_bytes, int64_t* next);

// A simulator runs one launch at a time.
typedef struct wf_simulator wf_simulator;
wf_simulator* wf_simulator_new(void);
void wf_simulator_free(wf_simulator*);

// Runs every block. Returns NULL, or the rule that the kernel broke.
const char* wf_simulate(wf_simulator*, uintptr_t kernel, const void* args, int blocks, int shared_bytes, uint64_t seed);

#endif
