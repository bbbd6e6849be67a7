// The process that runs NVRTC. It is the program itself, started as
//
//   warpflight-nvrtc LIBRARY [FLAG...]
//
// With flags it reads source and writes a cubin; with none it writes the library's version. It exits before
// the Go runtime would start.
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Noreturn void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  _exit(1);
}

static void* loaded(void* result) {
  if (!result) fail(dlerror());
  return result;
}

static char* allocate(size_t bytes) {
  char* memory = calloc(bytes + 1, 1);
  if (!memory) fail("out of memory");
  return memory;
}

#define CALL(name, Result, Parameters) ((Result(*) Parameters)loaded(dlsym(library, "nvrtc" #name)))

static void check(void* library, int status) {
  if (status) fail(CALL(GetErrorString, const char*, (int))(status));
}

// NVRTC opens its builtins by name, and some wheels do not have it look beside itself.
static void load_builtins(const char* path, int major, int minor) {
  const char* slash = strrchr(path, '/');
  if (!slash) return;
  char builtins[PATH_MAX];
  snprintf(builtins, sizeof builtins, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - path), path, major, minor);
  dlopen(builtins, RTLD_NOW | RTLD_LOCAL);
}

static void compile(void* library, int count, char** flags) {
  char* source = NULL;
  size_t bytes = 0;
  if (getdelim(&source, &bytes, '\0', stdin) < 0) fail("no source");
  void* program;
  check(library, CALL(CreateProgram, int, (void**, const char*, const char*, int, void*, void*))(
                     &program, source, "kernel.cu", 0, NULL, NULL));
  const int status = CALL(CompileProgram, int, (void*, int, char**))(program, count, flags);
  if (status) {
    check(library, CALL(GetProgramLogSize, int, (void*, size_t*))(program, &bytes));
    char* log = allocate(bytes);
    check(library, CALL(GetProgramLog, int, (void*, char*))(program, log));
    fputs(log, stderr);
    check(library, status);
  }
  check(library, CALL(GetCUBINSize, int, (void*, size_t*))(program, &bytes));
  char* cubin = allocate(bytes);
  check(library, CALL(GetCUBIN, int, (void*, char*))(program, cubin));
  if (fwrite(cubin, 1, bytes, stdout) != bytes) fail("cannot write the cubin");
}

// glibc passes a constructor the arguments of main.
__attribute__((constructor)) static void serve(int argc, char** argv) {
  if (argc < 2 || strcmp(argv[0], "warpflight-nvrtc")) return;
  void* library = loaded(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL));
  int major, minor;
  check(library, CALL(Version, int, (int*, int*))(&major, &minor));
  if (argc == 2) {
    printf("%d", 100 * major + minor);
  } else {
    load_builtins(argv[1], major, minor);
    compile(library, argc - 2, argv + 2);
  }
  _exit(fflush(stdout) ? 1 : 0);
}
