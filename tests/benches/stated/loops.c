/* Does little but make one kind of call, and prints the CPU seconds of that. Two copies take turns on
   one core, so that other work on the host disturbs both alike. Each has two FIFOs, on which it gets
   and gives the turn.  Usage: loops KIND MILLIONS GET GIVE [goes first] */
#include <fcntl.h>
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { REQUESTS = 8000, TURNS = 40 };

int leaf(int value);

static double in, out;

static void range(long calls) {
    while (calls--) {
        nvtxRangePushA("exchange_halo");
        nvtxRangePop();
    }
}

static void iprobe(long calls) {
    for (int flag; calls--;) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
}

static void sendrecv(long calls) {
    while (calls--) MPI_Sendrecv(&in, 1, MPI_DOUBLE, 0, 0, &out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void allreduce(long calls) {
    while (calls--) MPI_Allreduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void waitany(long calls) {
    static MPI_Request requests[REQUESTS];
    static double received[REQUESTS];
    for (; calls > 0; calls -= REQUESTS) {
        for (int i = 0; i < REQUESTS; i++) MPI_Irecv(&received[i], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
        for (int i = 0, index; i < REQUESTS; i++) {
            MPI_Send(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
            MPI_Waitany(REQUESTS, requests, &index, MPI_STATUS_IGNORE);
        }
    }
}

static void characters(long calls) {
    FILE *zeros = fopen("/dev/zero", "r");
    if (!zeros) exit(1);
    while (calls--) getc(zeros);
    fclose(zeros);
}

static void lines(long calls) {
    FILE *nowhere = fopen("/dev/null", "w");
    if (!nowhere) exit(1);
    while (calls--) fprintf(nowhere, "step %ld\n", calls);
    fclose(nowhere);
}

static void writes(long calls) {
    int nowhere = open("/dev/null", O_WRONLY);
    while (calls--)
        if (write(nowhere, &in, sizeof in) < 0) exit(1);
}

static void opens(long calls) {
    while (calls--) close(open("/dev/null", O_WRONLY));
}

static void allocations(long calls) {
    while (calls--) {
        void *volatile block = malloc(64);
        free(block);
    }
}

static void functions(long calls) {
    while (calls--) leaf(0);
}

static void *run_allreduce(void *calls) {
    allreduce(*(long *)calls);
    return NULL;
}

static void worker(long calls) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_allreduce, &calls) || pthread_join(thread, NULL)) exit(1);
}

static void barriers(long calls) {
#pragma omp parallel num_threads(1)
    for (long call = 0; call < calls; call++) {
#pragma omp barrier
    }
}

static const struct {
    const char *name;
    void (*loop)(long calls);
    int needs_mpi;
} KINDS[] = {
    {"range", range, 0},         {"function", functions, 0}, {"iprobe", iprobe, 1},   {"sendrecv", sendrecv, 1},
    {"allreduce", allreduce, 1}, {"worker", worker, 1},      {"waitany", waitany, 1}, {"barrier", barriers, 0},
    {"getc", characters, 0},     {"fprintf", lines, 0},      {"write", writes, 0},    {"open", opens, 0},
    {"malloc", allocations, 0},
};

static void *do_nothing(void *nothing) {
    pause();
    return nothing;
}

/* glibc takes slower paths in a process with a second thread, as every MPI program has. */
static void have_a_thread(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL)) exit(1);
}

static double take_turns(void (*loop)(long calls), long calls, char **fifos, int goes_first) {
    int get = open(fifos[0], O_RDWR), give = open(fifos[1], O_RDWR);
    char token = 0;
    clock_t spent = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        if ((turn > 0 || !goes_first) && read(get, &token, 1) != 1) exit(1);
        spent -= clock();
        loop(calls / TURNS);
        spent += clock();
        if (write(give, &token, 1) != 1) exit(1);
    }
    /* What is written to a FIFO is lost if all close it. */
    if (goes_first && read(get, &token, 1) != 1) exit(1);
    return (double)spent / CLOCKS_PER_SEC;
}

int main(int argc, char **argv) {
    for (size_t kind = 0; kind < sizeof KINDS / sizeof *KINDS; kind++) {
        if (strcmp(argv[1], KINDS[kind].name) != 0) continue;
        int provided;
        if (KINDS[kind].needs_mpi) MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
        if (!getenv("WITHOUT_THREADS")) have_a_thread();
        printf("%f\n", take_turns(KINDS[kind].loop, 1e6 * atof(argv[2]), argv + 3, argc > 5));
        return KINDS[kind].needs_mpi ? MPI_Finalize() : 0;
    }
    return 2;
}
