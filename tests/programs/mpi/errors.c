/* Makes calls that fail, and prints what comes back and how often its error handler ran. */
#include <errno.h>
#include <mpi.h>
#include <stdio.h>

static int handled;

static void handler(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    handled++;
}

static void show(const char *call, int code) {
    int class;
    MPI_Error_class(code, &class);
    printf("%s: class %d, handled %d\n", call, class, handled);
}

#define SHOW(call) show(#call, call)

int main(int argc, char **argv) {
    MPI_Errhandler counting;
    int value = 0, flag;
    MPI_Init(&argc, &argv);
    MPI_Comm_create_errhandler(handler, &counting);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, counting);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, counting);
    SHOW(MPI_Send(&value, 1, MPI_INT, 99, 0, MPI_COMM_WORLD));
    SHOW(MPI_Send(&value, -1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    SHOW(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD));
    SHOW(MPI_Bcast(&value, 1, MPI_INT, 99, MPI_COMM_WORLD));
    SHOW(MPI_Barrier(MPI_COMM_NULL));
    SHOW(MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL));
    errno = EDOM;
    int code = MPI_Iprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    printf("code %d, errno %d\n", code, errno);
    return MPI_Finalize();
}
