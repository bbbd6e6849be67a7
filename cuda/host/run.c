#include "run.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uintptr_t wf_load(const char* path, void** library, char* message) {
  *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* kernel = *library ? dlsym(*library, "wf_exported_kernel") : NULL;
  if (!kernel) snprintf(message, WF_MESSAGE_BYTES, "%s", dlerror());
  return (uintptr_t)kernel;
}

size_t wf_arg_bytes(uintptr_t kernel) { return ((const wf_kernel*)kernel)->arg_bytes; }

int wf_run(uintptr_t handle, const void* args, int blocks, int shared_bytes, int64_t* next) {
  const wf_kernel* kernel = (const wf_kernel*)handle;
  // The arguments are copied because Go aligns them to 8 bytes, and 128-bit members need 16.
  const size_t arg_bytes = (kernel->arg_bytes + 15) / 16 * 16;
  unsigned char* memory = aligned_alloc(16, arg_bytes + ((size_t)shared_bytes / 16 + 1) * 16);
  if (!memory) return 0;
  memcpy(memory, args, kernel->arg_bytes);

  wf_block block = {.args = memory, .shared = memory + arg_bytes, .count = blocks};
  for (int64_t index; (index = __atomic_fetch_add(next, 1, __ATOMIC_RELAXED)) < blocks;) {
    block.index = (int)index;
    kernel->enter(&block);
  }
  free(memory);
  return 1;
}
