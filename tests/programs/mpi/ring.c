/* Each rank passes 10 doubles on. It is a program, or with -shared a library that offers `ring`. */
#include <mpi.h>
#include <stdio.h>

int ring(void) {
    int me, ranks;
    double out[10], in[10];
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 0; i < 10; i++) out[i] = me + 1;
    MPI_Irecv(in, 10, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    MPI_Send(out, 10, MPI_DOUBLE, (me + 1) % ranks, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, in, 3, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 0) printf("sum %.0f\n", in[0]);
    return MPI_Finalize();
}

int main(void) { return ring(); }
