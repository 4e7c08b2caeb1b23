/* Prints the median nanoseconds of an empty high-level region of PAPI, with PAPI_EVENTS. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 101, CALLS_PER_BATCH = 200 };

static int ascending(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

int main(void) {
    double each[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        long long start = PAPI_get_real_nsec();
        for (int call = 0; call < CALLS_PER_BATCH; call++) {
            if (PAPI_hl_region_begin("empty") != PAPI_OK || PAPI_hl_region_end("empty") != PAPI_OK) {
                fputs("PAPI cannot count these events here\n", stderr);
                return 1;
            }
        }
        each[batch] = (double)(PAPI_get_real_nsec() - start) / CALLS_PER_BATCH;
    }
    qsort(each, BATCHES, sizeof *each, ascending);
    printf("%.0f\n", each[BATCHES / 2]);
    return 0;
}
