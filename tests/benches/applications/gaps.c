/* Prints the nanoseconds that interruptions take from each millisecond of a loop, which runs twelve
   calls deep and keeps the caches cold. */
#include <stdio.h>
#include <time.h>

static volatile char memory[8 << 20];

static double nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return 1e9 * now.tv_sec + now.tv_nsec;
}

__attribute__((noinline)) static double lost_each_millisecond(int depth) {
    if (depth > 0) return lost_each_millisecond(depth - 1) + memory[1];
    /* A shorter gap is the loop itself, and a longer one is another program's turn. */
    const double shortest = 1e3, longest = 3e5;
    double lost = 0, ran = 0, last = nanoseconds(CLOCK_MONOTONIC);
    for (size_t at = 0; ran < 1e9;) {
        for (int line = 0; line < 16; line++) memory[at = (at + 64) % sizeof memory] = 1;
        double gap = nanoseconds(CLOCK_MONOTONIC) - last;
        last += gap;
        ran += gap < longest ? gap : 0;
        lost += shortest < gap && gap < longest ? gap : 0;
    }
    return lost / (ran / 1e6);
}

int main(void) {
    for (size_t at = 0; at < sizeof memory; at += 64) memory[at] = 1;
    printf("%.0f\n", lost_each_millisecond(8));
    return 0;
}
