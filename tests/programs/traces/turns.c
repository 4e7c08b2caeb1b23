/* Two ranks work for equally long, but in turns: each waits for the other's message. */
#include <mpi.h>
#include <pat_api.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, word = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turn = 0; turn < 6; turn++) {
        if (turn % 2 == rank) {
            PAT_region_begin(1, "work");
            usleep(200000);
            PAT_region_end(1);
            MPI_Send(&word, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(&word, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    return MPI_Finalize();
}
