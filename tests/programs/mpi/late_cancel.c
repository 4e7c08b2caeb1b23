/* With -DLIBRARY, it makes MPI say only at the end of a request whether a cancelled send was
 * withdrawn, as a library does that must ask the receiver. Here the first one is.
 * Else it is a program that sends 100 and then 7 bytes to itself, and cancels both. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

#ifdef LIBRARY
int MPI_Cancel(MPI_Request *request) { return (void)request, MPI_SUCCESS; }

int PMPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status) {
    return (void)request, (void)status, *flag = 0, MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses) {
    int (*real)(int, MPI_Request *, MPI_Status *) = dlsym(RTLD_NEXT, "PMPI_Waitall");
    int code = real(count, requests, statuses);
    for (int index = 0; statuses != MPI_STATUSES_IGNORE && index < count; index++)
        PMPI_Status_set_cancelled(&statuses[index], index == 0);
    return code;
}
#else
int main(int argc, char **argv) {
    char out[100] = {0}, in[100];
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Issend(out, 100, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Issend(out, 7, MPI_CHAR, 0, 1, MPI_COMM_WORLD, &requests[1]);
    for (int tag = 0; tag < 2; tag++) {
        MPI_Cancel(&requests[tag]);
        MPI_Recv(in, 100, MPI_CHAR, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
#endif
