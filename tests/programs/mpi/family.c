/* Ranks that start other processes in each usual way, and end by replacing themselves. */
#include <mpi.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int status;
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    if (fork() == 0) exit(3);
    wait(&status);
    if (WEXITSTATUS(status) != 3) return 1;
    if (fork() == 0) execlp("true", "true", (char *)NULL);
    wait(&status);
    if (status != 0 || system("true | cat") != 0) return 1;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    execlp("echo", "echo", "replaced", (char *)NULL);
    return 1;
}
