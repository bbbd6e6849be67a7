// Switching between stacks on one thread.
#ifndef WF_FIBER_H
#define WF_FIBER_H

#include <stddef.h>

#if defined(__x86_64__)

// swapcontext makes a system call for the signal mask, which would cost twenty times the switch itself.
typedef struct {
  void* stack_pointer;
} wf_fiber;

void wf_fiber_switch(wf_fiber* from, wf_fiber* to);
__asm__(
    ".pushsection .text\n"
    "wf_fiber_switch:\n"
    "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "  mov %rsp, (%rdi)\n"
    "  mov (%rsi), %rsp\n"
    "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "  ret\n"
    ".popsection\n");

// Makes the next switch to fiber call start, which must not return. The stack's end is aligned to 16 bytes.
static inline void wf_fiber_start(wf_fiber* fiber, char* stack, size_t bytes, void (*start)(void)) {
  void** top = (void**)(stack + bytes);
  top[-1] = NULL;
  top[-2] = (void*)start;
  fiber->stack_pointer = top - 8;
}

#else

#include <ucontext.h>

typedef ucontext_t wf_fiber;

static inline void wf_fiber_switch(wf_fiber* from, wf_fiber* to) { swapcontext(from, to); }

static inline void wf_fiber_start(wf_fiber* fiber, char* stack, size_t bytes, void (*start)(void)) {
  getcontext(fiber);
  fiber->uc_stack.ss_sp = stack;
  fiber->uc_stack.ss_size = bytes;
  makecontext(fiber, start, 0);
}

#endif
#endif
