/* Each kind of construct, a known number of times on three threads. It prints what they computed. */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

enum { ROUNDS = 5, ITERATIONS = 30, HOLD = 100000 };

static long sum, ordered;

static void add(long amount) {
#pragma omp atomic
    sum += amount;
}

static void worksharing(void) {
#pragma omp parallel /* sharing */
    {
#pragma omp for schedule(dynamic) /* dynamic */
        for (int i = 0; i < ITERATIONS; i++) add(i);
#pragma omp for schedule(static) /* static */
        for (int i = 0; i < ITERATIONS; i++) add(i);
#pragma omp for ordered schedule(guided) nowait
        for (unsigned long long i = 0; i < ITERATIONS; i++) {
#pragma omp ordered
            ordered = 3 * ordered % 1000003 + (long)i;
        }
#pragma omp sections
        {
#pragma omp section
            add(1);
#pragma omp section
            add(2);
        }
        add(3);
#pragma omp barrier
    }
}

static void combined(void) {
#pragma omp parallel for schedule(runtime) /* combined */
    for (int i = 0; i < ITERATIONS; i++) add(i);
}

static void exclusion(void) {
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel /* exclusion */
    {
#pragma omp barrier
#pragma omp critical
        usleep(HOLD);
        omp_set_lock(&lock);
        sum++;
        omp_unset_lock(&lock);
    }
    omp_destroy_lock(&lock);
}

static long fibonacci(int n) {
    long a = 0, b = 0;
    if (n < 2)
        return n;
#pragma omp task shared(a) /* left */
    a = fibonacci(n - 1);
#pragma omp task shared(b) /* right */
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static void tasks(void) {
    long reduced = 0;
#pragma omp parallel reduction(task, + : reduced) /* tasks */
#pragma omp single nowait
    {
        add(fibonacci(10));
#pragma omp task in_reduction(+ : reduced)
        reduced += 7;
#pragma omp taskloop num_tasks(6)
        for (int i = 0; i < ITERATIONS; i++) add(i);
#pragma omp task untied
        {
#pragma omp taskyield
            add(11);
        }
#pragma omp task /* slow */
        usleep(HOLD);
    }
    add(reduced);
}

static void nested(void) {
    int amount = omp_get_max_threads();
#pragma omp parallel /* outer */
#pragma omp parallel num_threads(2) /* inner */
    add(amount);
#pragma omp parallel if (amount < 0) /* serial */
    add(amount);
}

int main(void) {
    omp_set_num_threads(3);
    omp_set_max_active_levels(2);
    for (int round = 0; round < ROUNDS; round++) {
        worksharing();
        combined();
    }
    exclusion();
    tasks();
    nested();
    printf("%ld %ld\n", sum, ordered);
    return 0;
}
