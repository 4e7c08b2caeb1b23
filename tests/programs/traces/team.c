/* After serial code, thread 1 is late for a barrier, and then thread 0 for the region's end. Prints
 * the seconds of the serial code, and by how many each was late. */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    double at_barrier[2] = {0}, at_end[2] = {0}, start = omp_get_wtime();
    usleep(300000);
    double serial = omp_get_wtime() - start;
#pragma omp parallel num_threads(2)
    {
        int thread = omp_get_thread_num();
        usleep(thread == 1 ? 400000 : 0);
        at_barrier[thread] = omp_get_wtime();
#pragma omp barrier
        usleep(thread == 0 ? 300000 : 0);
        at_end[thread] = omp_get_wtime();
    }
    printf("%f %f %f\n", serial, at_barrier[1] - at_barrier[0], at_end[0] - at_end[1]);
    return 0;
}
