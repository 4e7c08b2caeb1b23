/* Many short regions in which the worker ends last, so that the way to the end leads through each
 * team's start. Every other region has no worker. */
#include <omp.h>
#include <unistd.h>

int main(void) {
    for (int region = 0; region < 4000; region++) {
#pragma omp parallel num_threads(1 + region % 2)
        if (omp_get_thread_num() == 1)
            usleep(50);
    }
    return 0;
}
