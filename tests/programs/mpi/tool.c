/* Another PMPI tool, as sites preload them. */
#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(buffer, count, type, to, tag, comm);
}

int MPI_Finalize(void) {
    fprintf(stderr, "the other tool saw %d send\n", sends);
    return PMPI_Finalize();
}
