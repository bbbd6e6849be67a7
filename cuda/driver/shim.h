// Calls into the CUDA driver. A context belongs to a thread and goroutines move between threads, so every function
// that takes a context makes it current first. Handles are integers, which Go's collector leaves alone. Unless it says
// otherwise, a function returns the driver's CUresult.
#ifndef WF_SHIM_H
#define WF_SHIM_H

#include <stddef.h>
#include <stdint.h>

typedef uintptr_t wf_handle;
typedef unsigned long long wf_address;

typedef struct {
  char name[256];
  int major, minor, multiprocessors, shared_bytes;
  size_t memory_bytes;
  int device;
  wf_handle context, pool;
} wf_device;

enum { WF_BOUND, WF_NO_LIBRARY, WF_NO_SYMBOL };

// Loads the driver's library. Returns one of the values above, and the reason for a failure in message.
int wf_bind(char* message, size_t message_bytes);
const char* wf_error_name(int status);
const char* wf_error_text(int status);

int wf_init(int* device_count);
// Returns the version of CUDA that the driver supports, as 12040 for 12.4, or 0 if it is not loaded.
int wf_driver_version(void);
// Fills in all but the context and the pool.
int wf_describe(int ordinal, wf_device* device);
int wf_open(int ordinal, wf_device* device);
int wf_close(const wf_device* device);
// Waits for all streams, then gives the pool's unused memory back to the driver.
int wf_trim(wf_handle context, wf_handle pool);
int wf_context_sync(wf_handle context);
int wf_free_bytes(wf_handle context, size_t* bytes);
// Has the pool give unused memory back at each wait, while it holds more than bytes.
int wf_pool_keep(wf_handle context, wf_handle pool, uint64_t bytes);

int wf_stream_create(wf_handle context, wf_handle* stream);
int wf_stream_destroy(wf_handle context, wf_handle stream);
int wf_stream_sync(wf_handle context, wf_handle stream);
int wf_stream_wait(wf_handle context, wf_handle stream, wf_handle event);

int wf_event_create(wf_handle context, int timed, wf_handle* event);
int wf_event_record(wf_handle context, wf_handle event, wf_handle stream);
int wf_event_sync(wf_handle context, wf_handle event);
int wf_event_elapsed(wf_handle context, wf_handle start, wf_handle end, float* milliseconds);
int wf_event_destroy(wf_handle context, wf_handle event);

int wf_device_alloc(wf_handle context, wf_handle pool, wf_handle stream, size_t bytes, wf_address* address);
int wf_device_free(wf_handle context, wf_handle stream, wf_address address);
int wf_pinned_alloc(wf_handle context, size_t bytes, void** host, wf_address* address);
int wf_pinned_free(wf_handle context, void* host);
int wf_device_copy(wf_handle context, wf_handle stream, wf_address dst, wf_address src, size_t bytes);
int wf_device_fill(wf_handle context, wf_handle stream, wf_address dst, unsigned char value, size_t bytes);

// A pinned buffer, and the event that follows the last copy to use it.
typedef struct {
  void* host;
  wf_handle event;
} wf_stage;

// Waits until the stage is free, queues a copy through it, and records its event.
int wf_stage_upload(wf_handle context, wf_handle stream, wf_stage stage, wf_address dst, const void* src, size_t bytes);
int wf_pinned_upload(wf_handle context, wf_handle stream, wf_address dst, const void* pinned, size_t bytes);
int wf_pinned_download(wf_handle context, wf_handle stream, void* pinned, wf_address src, size_t bytes);

// Loads a cubin and lets its kernel use whatever its static variables leave of shared_bytes.
int wf_module_load(wf_handle context, const void* image, const char* name, int shared_bytes, wf_handle* module,
                   wf_handle* function);
int wf_module_unload(wf_handle context, wf_handle module);
int wf_occupancy(wf_handle context, wf_handle function, int threads, size_t shared_bytes, int* blocks);
int wf_launch(wf_handle context, wf_handle stream, wf_handle function, unsigned blocks, unsigned threads,
              unsigned shared_bytes, void* args);

#endif
