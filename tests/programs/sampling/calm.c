/* Computes between system calls that any signal would end, and fails if one does end early. */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s: %m\n", #condition), exit(1)))

static const struct timespec MOMENT = {0, 20000};
static volatile double sink;
static volatile sig_atomic_t urgent;
static int rounds = 1000;

__attribute__((noinline)) static void compute(long steps) {
    errno = EDOM;
    while (steps--) sink = sink * 0.999 + 0.5;
    CHECK(*(volatile int *)&errno == EDOM);
}

static void *wait_in_all_ways(void *unused) {
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    int poller = epoll_create1(0);
    struct epoll_event event;
    for (int round = 0; round < rounds; round++) {
        compute(rand() % 20000);
        CHECK(nanosleep(&MOMENT, NULL) == 0);
        compute(rand() % 20000);
        CHECK(ppoll(NULL, 0, &MOMENT, &none) == 0);
        compute(rand() % 20000);
        CHECK(select(0, NULL, NULL, NULL, &(struct timeval){0, 20}) == 0);
        compute(rand() % 20000);
        CHECK(sigtimedwait(&all, NULL, &MOMENT) == -1 && errno == EAGAIN);
        CHECK(round % 50 || epoll_pwait(poller, &event, 1, 1, &none) == 0);
    }
    return unused;
}

/* As UCX does, it takes over these two, which are then unsafe in a signal handler. */
void mmap(void) { abort(); }
void munmap(void) { abort(); }

static void on_urgent(int number) { urgent += number == SIGURG; }

int main(int argc, char **argv) {
    struct sigaction action;
    CHECK(sigaction(SIGURG, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    if (argc > 1 && strcmp(argv[1], "urgent") == 0) {
        signal(SIGURG, on_urgent);
        compute(30000000);
        raise(SIGURG);
        CHECK(urgent == 1);
        return 0;
    }
    rounds = argc > 1 ? atoi(argv[1]) : rounds;

    /* The thread has the least stack there is, and inherits a mask that blocks everything. */
    sigset_t all, seen;
    pthread_t thread;
    pthread_attr_t small;
    sigfillset(&all);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    CHECK(pthread_create(&thread, &small, wait_in_all_ways, NULL) == 0);
    wait_in_all_ways(NULL);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &seen) == 0 && sigismember(&seen, SIGURG));

    int status;
    if (fork() == 0) {
        compute(1000000);
        execlp("true", "true", NULL);
    }
    CHECK(wait(&status) > 0 && status == 0);
    return 0;
}
