/* Never ends. Ranks 0 and 1 each receive from the other before they send, on a communicator whose
 * ranks are reversed. The others wait at a barrier or, with an argument, each for the next rank. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, size, word;
    MPI_Comm reversed;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    if (rank == 0) {
        MPI_Recv(&word, 1, MPI_INT, size - 2, 0, reversed, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        MPI_Irecv(&word, 1, MPI_INT, size - 1, 0, reversed, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (argc > 1) {
        MPI_Ssend(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
