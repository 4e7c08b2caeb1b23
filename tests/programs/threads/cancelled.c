/* One thread cancels a region, and so never reaches the barrier at which the others wait. */
#include <omp.h>
#include <stdio.h>

int main(void) {
    int passed = 0;
#pragma omp parallel num_threads(3)
    {
        if (omp_get_thread_num() == 1) {
#pragma omp cancel parallel
        }
#pragma omp barrier
#pragma omp atomic
        passed++;
    }
    printf("%d\n", passed);
    return 0;
}
