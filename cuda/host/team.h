// Work that the calling thread shares with others, up to cores in all. Both return 0 if memory ran out.
#ifndef WF_TEAM_H
#define WF_TEAM_H

#include <stddef.h>
#include <stdint.h>

// Runs every block. The caller starts at once, so a short kernel waits for no thread to wake.
int wf_spread(uintptr_t kernel, const void* args, int blocks, int shared_bytes, int cores);

// Copies src to dst or, if src is 0, sets every byte to value.
int wf_write(uintptr_t dst, uintptr_t src, int value, size_t bytes, int cores);

#endif
