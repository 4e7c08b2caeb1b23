/* Prints the nanoseconds of a sample, if one comes each millisecond: that of the median interruption
   of a loop, which runs twelve calls deep and keeps the caches cold. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MILLISECONDS = 1000 };

static volatile char memory[8 << 20];
/* The longest interruption in each millisecond. The others are the kernel's ticks, and the host's. */
static double longest[MILLISECONDS];

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e9 * now.tv_sec + now.tv_nsec;
}

__attribute__((noinline)) static int find_gaps(int depth) {
    if (depth > 0) return find_gaps(depth - 1) + memory[1];
    double start = nanoseconds(), last = start;
    for (size_t at = 0, millisecond; (millisecond = (last - start) / 1e6) < MILLISECONDS;) {
        for (int line = 0; line < 16; line++) memory[at = (at + 64) % sizeof memory] = 1;
        double gap = nanoseconds() - last;
        last += gap;
        if (gap > longest[millisecond]) longest[millisecond] = gap;
    }
    return 0;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    for (size_t at = 0; at < sizeof memory; at += 64) memory[at] = 1;
    int status = find_gaps(8);
    qsort(longest, MILLISECONDS, sizeof *longest, ascending);
    printf("%.0f\n", longest[MILLISECONDS / 2]);
    return status;
}
