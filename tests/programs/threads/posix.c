/* Two threads, of which the second works half as long. It prints the seconds that each worked. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t both;

__attribute__((no_instrument_function)) static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

__attribute__((noinline)) void work(double *seconds) {
    double start = now();
    usleep(1e6 * *seconds);
    *seconds = now() - start;
}

static void *run(void *seconds) {
    work(seconds);
    pthread_barrier_wait(&both);
    return NULL;
}

int main(void) {
    double seconds[] = {0.8, 0.4};
    pthread_t threads[2];
    pthread_barrier_init(&both, NULL, 2);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run, &seconds[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%f %f\n", seconds[0], seconds[1]);
    return 0;
}
