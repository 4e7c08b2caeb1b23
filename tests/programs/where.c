/* Each rank prints its number, its node and the first core that it may run on. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, core = 0;
    char node[256] = "";
    cpu_set_t allowed;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    gethostname(node, sizeof node - 1);
    sched_getaffinity(0, sizeof allowed, &allowed);
    while (!CPU_ISSET(core, &allowed))
        core++;
    printf("%d %s %d\n", rank, node, core);
    return MPI_Finalize();
}
