/* Rank 1 computes three times as long as rank 0, which waits for it in MPI. */
#include <mpi.h>
#include <time.h>

static volatile double sink;

__attribute__((noinline)) static void compute(void) {
    for (int step = 0; step < 500000; step++) sink = sink * 0.999 + 0.5;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (clock_t end = clock() + (1 + 2 * rank) * CLOCKS_PER_SEC / 5; clock() < end;) compute();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
