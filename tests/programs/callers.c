/* MPI calls from two functions, for the report to name. */
#include <mpi.h>

static int value;

static void share(void) {
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    value++;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int step = 0; step < argc + 2; step++) {
        share();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
