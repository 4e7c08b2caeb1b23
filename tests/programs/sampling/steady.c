/* Each step takes 1 ms of CPU time exactly, a quarter of it in each of four functions. */
#include <time.h>

static long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

#define QUARTER(name) \
    __attribute__((noinline)) void name(long end) { \
        while (nanoseconds() < end) \
            for (volatile int step = 0; step < 5000; step++) \
                ; \
    }
QUARTER(first)
QUARTER(second)
QUARTER(third)
QUARTER(fourth)

int main(void) {
    void (*const quarters[])(long) = {first, second, third, fourth};
    long end = nanoseconds();
    for (int quarter = 0; quarter < 3200; quarter++) quarters[quarter % 4](end += 250000);
}
