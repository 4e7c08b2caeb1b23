/* Times what a preloaded tool adds to calls of POSIX and stdio. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "timing.h"

enum { FILES = 900 };

static __typeof__(&getc) getcs[2] = {getc};
static __typeof__(&fprintf) fprintfs[2] = {fprintf};
static __typeof__(&write) writes[2] = {write};
static FILE *zeros, *nowhere;
static int descriptors[FILES];

static void call_getc(int direct) { getcs[direct](zeros); }

static void call_fprintf(int direct) { fprintfs[direct](nowhere, "step %d\n", 1000); }

static void call_write(int direct) { writes[direct](descriptors[0], "text", 4); }

static void write_in_turn(int direct) {
    static unsigned step;
    writes[direct](descriptors[step++ % FILES], "", 0);
}

static void *do_nothing(void *nothing) {
    pause();
    return nothing;
}

int main(void) {
    /* Beside a second thread, stdio locks its streams with or without pat. */
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL)) return 1;
    tool = "pat";
    void *libc = dlopen("libc.so.6", RTLD_LAZY);
    /* pat wraps `dlsym` too. */
    __typeof__(&dlsym) look_up = dlsym(libc, "dlsym");
    getcs[1] = look_up(libc, "getc");
    fprintfs[1] = look_up(libc, "fprintf");
    writes[1] = look_up(libc, "write");
    zeros = fopen("/dev/zero", "r");
    nowhere = fopen("/dev/null", "w");
    for (int file = 0; file < FILES; file++) {
        char name[16];
        snprintf(name, sizeof name, "%d.dat", file);
        descriptors[file] = open(file == 0 ? "/dev/null" : name, O_WRONLY | O_CREAT, 0600);
        if (descriptors[file] < 0) return 1;
    }
    if (!zeros || !nowhere) return 1;
    compare_times("`getc` under `-g io`", call_getc);
    compare_times("`fprintf` under `-g io`", call_fprintf);
    compare("`write` under `-g io`", call_write);
    compare("`write` on 900 files in turn", write_in_turn);
    return 0;
}
