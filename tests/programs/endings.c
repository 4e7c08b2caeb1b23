/* Finishes five regions, and then ends or goes on in the way that its argument names. */
#include <pat_api.h>

#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

static volatile int *volatile nowhere = (int *)16;
static volatile sig_atomic_t alarms;
static sigjmp_buf back;

static void visit(const char *label) {
    PAT_region_push(label);
    PAT_region_pop(label);
}

static void handle(int signal, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, before;
    sigaction(signal, &action, &before);
    assert(before.sa_handler == SIG_DFL);
}

static void say(int signal) { (void)signal, assert(write(1, "handled\n", 8) == 8); }
static void leave(int signal) { say(signal), _exit(9); }
static void jump(int signal) { siglongjmp(back, signal); }
static void enter_region(int signal) { (void)signal, visit("in a handler"), alarms++; }

__attribute__((noinline)) static void crash(void) { *nowhere = 1; }

static void *crash_thread(void *unused) { return crash(), unused; }

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
#define IS(name) (strcmp(way, name) == 0)
    for (int call = 0; call < 5; call++) visit("work");
    PAT_region_push("last");
    if (IS("sigint")) kill(getpid(), SIGINT), pause();
    if (IS("sighup")) kill(getpid(), SIGHUP), pause();
    if (IS("sigxcpu")) {
        struct rlimit limit = {1, RLIM_INFINITY};
        for (setrlimit(RLIMIT_CPU, &limit);;) alarms++;
    }
    if (IS("abort")) abort();
    if (IS("assert")) assert(argc == 0);
    if (IS("trap")) __builtin_trap();
    if (IS("_exit")) _exit(5);
    if (IS("quick_exit")) quick_exit(6);
    if (IS("segv-once")) handle(SIGSEGV, say, SA_RESETHAND);
    if (IS("segv-exit")) handle(SIGSEGV, leave, 0);
    if (IS("abort-handled")) handle(SIGABRT, say, 0), abort();
    if (IS("segv") || IS("segv-once") || IS("segv-exit")) crash();
    if (IS("segv-thread")) {
        pthread_t thread;
        pthread_create(&thread, NULL, crash_thread, NULL);
        pthread_join(thread, NULL);
    }
    if (IS("ignored")) handle(SIGINT, SIG_IGN, 0), raise(SIGINT);
    if (IS("longjmp")) {
        handle(SIGSEGV, jump, 0);
        for (volatile int round = 0; round < 2000; round++) {
            PAT_region_begin(1, "try");
            if (!sigsetjmp(back, 1)) PAT_region_push("left by a jump"), crash();
            PAT_region_end(1);
        }
    }
    if (IS("handlers")) {
        struct itimerval often = {{0, 200}, {0, 200}}, never = {{0, 0}, {0, 0}};
        handle(SIGALRM, enter_region, 0);
        setitimer(ITIMER_REAL, &often, NULL);
        while (alarms < 500) visit("interrupted"), free(malloc(64));
        setitimer(ITIMER_REAL, &never, NULL);
    }
    if (IS("deep"))
        for (long depth = 0; depth < 4300000; depth++) PAT_region_push(depth % 2 ? "odd" : "even");
    if (IS("names")) {
        char name[32];
        for (int i = 0; i < 100000; i++) snprintf(name, sizeof name, "name %d", i), visit(name);
    }
    return 0;
}
