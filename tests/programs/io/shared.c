/* Rank r writes (r + 1) * 8,000 bytes of a shared file with MPI-IO, and 100 bytes of its own file. */
#include <mpi.h>
#include <stdio.h>

static double values[4000];

int main(void) {
    int rank;
    char name[32];
    MPI_File file;
    MPI_Status status;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    MPI_File_open(MPI_COMM_WORLD, "shared.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 8000 * rank, values, 1000 * (rank + 1), MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
    /* It asks for more than the file has, and only one rank learns that. */
    MPI_File_read_at(file, 0, values, 4000, MPI_DOUBLE, rank == 0 ? &status : MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    MPI_File_open(MPI_COMM_WORLD, "later.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_iwrite_at(file, 80 * rank, values, 10, MPI_DOUBLE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    snprintf(name, sizeof name, "own.%d", rank);
    FILE *own = fopen(name, "w");
    if (!own)
        return 1;
    fwrite(values, 1, 100, own);
    fclose(own);
    return MPI_Finalize();
}
