/* Thread 1 idles for half of a parallel region, and through the serial code after it. With -DHYBRID,
 * it does so on rank 1 alone. Each thread prints the seconds that it worked. */
#include <omp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef HYBRID
#include <mpi.h>
#endif

enum { HALF = 400000, PAGES = 1000 };

static double worked[2];

static void touch_pages(void) {
    long size = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, PAGES * size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, PAGES * size, MADV_NOHUGEPAGE);
    for (long page = 0; page < PAGES; page++)
        pages[page * size] = 1;
}

__attribute__((noinline)) void step(int is_even) {
#pragma omp parallel num_threads(2) /* uneven */
    {
        double start = omp_get_wtime();
        int thread = omp_get_thread_num();
        if (thread == 1)
            touch_pages();
        double left = (thread == 0 || is_even ? 2 * HALF : HALF) - 1e6 * (omp_get_wtime() - start);
        usleep(left > 0 ? left + 1 : 0);
        worked[thread] = omp_get_wtime() - start;
    }
}

int main(void) {
    int rank = 1;
#ifdef HYBRID
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
    step(rank == 0);
    usleep(HALF);
#ifdef HYBRID
#pragma omp parallel num_threads(2) /* funneled */
    {
#pragma omp master
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
#endif
    if (rank == 1)
        printf("%f %f\n", worked[0], worked[1]);
    return 0;
}
