/* Sums of three lengths, each of which declares its work. */
#include <pat_api.h>

int main(void) {
    volatile double sum = 0;
    for (int n = 1000; n <= 4000; n *= 2) {
        PAT_region_begin(1, "sum");
        PAT_region_work(n, 8.0 * n);
        for (int i = 0; i < n; i++) sum += i;
        PAT_region_end(1);
    }
    return 0;
}
