/* Preloaded, it gives each rank a wrong monotonic clock: 100 s ahead of the rank before, and 10%
 * faster. With -DHUMP, rank 0's instead runs ahead and falls back again, which no line can follow. */
#include <math.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long long error_at(long long age) {
    const char *text = getenv("OMPI_COMM_WORLD_RANK");
    long long rank = text ? atoi(text) : 0;
#ifdef HUMP
    return rank == 0 ? 2e8 * sin(age / 4e8) : 0;
#else
    return rank * (100000000000 + age / 10);
#endif
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static long long first;
    long result = syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && clock == CLOCK_MONOTONIC) {
        long long now = time->tv_sec * 1000000000LL + time->tv_nsec;
        first = first ? first : now;
        now += error_at(now - first);
        *time = (struct timespec){now / 1000000000, now % 1000000000};
    }
    return result;
}
