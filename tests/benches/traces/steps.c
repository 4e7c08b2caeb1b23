/* Makes traces to read.  Usage: steps calls|ring|sized STEPS
   A step has four empty regions. In a ring, each ends with a message to the next rank, and every
   tenth with a collective. Sized steps have one of 200 regions instead, of 1 to 100 microseconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef PAT
#include <pat_api.h>
#else
#define PAT_region_begin(id, name) (void)(name)
#define PAT_region_end(id)
#endif

#define REGION(name, id)                               \
    __attribute__((noinline)) static void name(void) { \
        PAT_region_begin(id, #name);                   \
        __asm__ volatile("");                          \
        PAT_region_end(id);                            \
    }
REGION(a, 1)
REGION(b, 2)
REGION(c, 3)
REGION(d, 4)

static void sized(int id) {
    char name[16];
    snprintf(name, sizeof name, "sized%d", id);
    PAT_region_begin(id, name);
    double end = MPI_Wtime() + 1e-6 * (1 + rand() % 100);
    while (MPI_Wtime() < end) {}
    PAT_region_end(id);
}

int main(int argc, char **argv) {
    int rank, size, word = 0, is_ring = !strcmp(argv[1], "ring"), is_sized = !strcmp(argv[1], "sized");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (long step = atol(argv[2]); step > 0; step--) {
        if (is_sized) {
            sized(1 + rand() % 200);
            continue;
        }
        a(), b(), c(), d();
        if (is_ring)
            MPI_Sendrecv_replace(&word, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (is_ring && step % 10 == 0) MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
