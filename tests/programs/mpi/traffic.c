/* Traffic of known size on four ranks, one case a function. Each rank writes what it moves to the
 * file expected.RANK as "kind from to bytes", in world ranks; "to" is -1 where there is no pair. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define CASE __attribute__((noinline)) static void
#define WORLD MPI_COMM_WORLD

enum { RANKS = 4, ROOM = 4096, THREADS = 3, ROUNDS = 4 };

static int me, next, previous;
static double out[ROOM], in[ROOM];
static FILE *expected;

static void sent(const char *kind, int to, long bytes) {
    fprintf(expected, "%s %d %d %ld\n", kind, me, to, bytes);
}

static void shift(int count, MPI_Datatype type, int to, int from, MPI_Comm comm) {
    MPI_Sendrecv(out, count, type, to, 0, in, count, type, from, 0, comm, MPI_STATUS_IGNORE);
}

CASE send_modes(void) {
    static char buffer[ROOM];
    MPI_Request requests[12];
    MPI_Buffer_attach(buffer, sizeof buffer);
    for (int tag = 0; tag < 8; tag++)
        MPI_Irecv(in + 16 * tag, 16, MPI_DOUBLE, MPI_ANY_SOURCE, tag, WORLD, &requests[tag]);
    MPI_Barrier(WORLD);
    MPI_Send(out, 1, MPI_DOUBLE, next, 0, WORLD);
    MPI_Bsend(out, 2, MPI_DOUBLE, next, 1, WORLD);
    MPI_Rsend(out, 3, MPI_DOUBLE, next, 2, WORLD);
    MPI_Ssend(out, 4, MPI_DOUBLE, next, 3, WORLD);
    MPI_Isend(out, 5, MPI_DOUBLE, next, 4, WORLD, &requests[8]);
    MPI_Ibsend(out, 6, MPI_DOUBLE, next, 5, WORLD, &requests[9]);
    MPI_Irsend(out, 7, MPI_DOUBLE, next, 6, WORLD, &requests[10]);
    MPI_Issend(out, 8, MPI_DOUBLE, next, 7, WORLD, &requests[11]);
    MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
    sent("sent", next, 36 * 8);
}

/* Libraries hand out the freed handle again. */
CASE derived_types(void) {
    for (int blocks = 2; blocks <= 4; blocks++) {
        MPI_Datatype column;
        MPI_Type_vector(blocks, 3, 10, MPI_DOUBLE, &column);
        MPI_Type_commit(&column);
        shift(2, column, next, previous, WORLD);
        MPI_Type_free(&column);
        sent("sent", next, 2 * blocks * 3 * 8);
    }
}

CASE no_partner(void) { shift(100, MPI_DOUBLE, MPI_PROC_NULL, MPI_PROC_NULL, WORLD); }

/* The second communicator may get the first one's handle, and has its ranks reversed. */
CASE split_communicators(void) {
    for (int sign = 1; sign >= -1; sign -= 2) {
        MPI_Comm comm;
        int rank = sign > 0 ? me : RANKS - 1 - me;
        MPI_Comm_split(WORLD, 0, rank, &comm);
        shift(10 + sign, MPI_INT, (rank + 1) % RANKS, (rank + RANKS - 1) % RANKS, comm);
        MPI_Comm_free(&comm);
        sent("sent", sign > 0 ? next : previous, (10 + sign) * 4);
    }
}

CASE intercommunicator(void) {
    MPI_Comm half, both;
    MPI_Comm_split(WORLD, me % 2, me, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - me % 2, 5, &both);
    shift(me / 2 + 1, MPI_DOUBLE, me / 2, me / 2, both);
    sent("sent", me ^ 1, (me / 2 + 1) * 8);
    MPI_Comm_free(&both);
    MPI_Comm_free(&half);
}

/* A line that is not periodic, so its ends have MPI_PROC_NULL as neighbours. */
CASE cartesian_neighbours(void) {
    MPI_Comm line;
    int size = RANKS, periodic = 0, left, right, counts[] = {3, 5}, reverse[] = {5, 3}, at[] = {0, 8};
    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line);
    MPI_Cart_shift(line, 0, 1, &left, &right);
    shift(7, MPI_CHAR, right, left, line);
    MPI_Neighbor_alltoallv(out, counts, at, MPI_INT, in, reverse, at, MPI_INT, line);
    if (me > 0) sent("collective", me - 1, 3 * 4);
    if (me < RANKS - 1) sent("sent", me + 1, 7), sent("collective", me + 1, 5 * 4);
    MPI_Comm_free(&line);
}

/* The type is gone before the first start. */
CASE persistent(void) {
    MPI_Request requests[2];
    MPI_Datatype triple;
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    MPI_Send_init(out, 5, triple, previous, 1, WORLD, &requests[0]);
    MPI_Recv_init(in, 15, MPI_INT, next, MPI_ANY_TAG, WORLD, &requests[1]);
    MPI_Type_free(&triple);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        sent("sent", previous, 60);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

CASE matched_receive(void) {
    MPI_Request request;
    MPI_Message message;
    MPI_Isend(out, 9, MPI_SHORT, next, 2, WORLD, &request);
    MPI_Mprobe(MPI_ANY_SOURCE, 2, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 9, MPI_SHORT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    sent("sent", next, 18);
}

/* The receive may get the last send's handle. Few libraries can withdraw a send. */
CASE cancelled(void) {
    MPI_Request request;
    MPI_Status status;
    int was_cancelled;
    MPI_Irecv(in, 50, MPI_DOUBLE, MPI_ANY_SOURCE, 99, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Isend(out, 11, MPI_CHAR, 0, 98, MPI_COMM_SELF, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &was_cancelled);
    if (!was_cancelled) {
        MPI_Recv(in, 11, MPI_CHAR, 0, 98, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        sent("sent", me, 11);
    }
}

CASE in_place(void) {
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 6, MPI_DOUBLE, WORLD);
    sent("collective", -1, 48);
    if (me == 1)
        MPI_Gather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 5, MPI_INT, 1, WORLD);
    else
        MPI_Gather(out, 5, MPI_INT, NULL, 0, MPI_DATATYPE_NULL, 1, WORLD);
    sent("collective", -1, 20);
}

CASE collectives(void) {
    MPI_Request request;
    int counts[RANKS], reverse[RANKS], at[RANKS];
    for (int to = 0; to < RANKS; to++) {
        counts[to] = 10 * me + to, reverse[to] = 10 * to + me, at[to] = 64 * to;
        sent("collective", to, 4 * counts[to]);
    }
    MPI_Alltoallv(out, counts, at, MPI_INT, in, reverse, at, MPI_INT, WORLD);
    MPI_Iallreduce(out, in, 13, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    sent("collective", -1, 13 * 8);
}

CASE one_sided(void) {
    MPI_Comm reversed;
    MPI_Win window;
    double *memory;
    MPI_Comm_split(WORLD, 0, -me, &reversed);
    MPI_Win_allocate(64 * 8, 8, MPI_INFO_NULL, reversed, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 20, MPI_DOUBLE, RANKS - 1 - next, 0, 20, MPI_DOUBLE, window);
    MPI_Get(in, 30, MPI_DOUBLE, RANKS - 1 - previous, 32, 30, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    sent("put", next, 160), sent("get", previous, 240);
    MPI_Win_free(&window);
    MPI_Comm_free(&reversed);
}

/* The library makes collective calls of its own in these. */
CASE files(void) {
    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 80 * me, out, 10, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

#if MPI_VERSION >= 4
CASE mpi_4(void) {
    MPI_Request requests[2];
    MPI_Sendrecv_c(out, 17, MPI_INT, next, 0, in, 17, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Psend_init(out, 2, 9, MPI_INT, next, 3, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 2, 9, MPI_INT, previous, 3, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 1, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    sent("sent", next, (17 + 2 * 9) * 4);
    MPI_Bcast_init(in, 21, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&requests[0]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        sent("collective", -1, 21 * 4);
    }
    MPI_Request_free(&requests[0]);
}
#endif

static void *exchange(void *comm) {
    double mine[2] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Sendrecv_replace(mine, 2, MPI_DOUBLE, next, 0, previous, 0, *(MPI_Comm *)comm, MPI_STATUS_IGNORE);
        sent("sent", next, 16);
    }
    return NULL;
}

CASE threads(void) {
    pthread_t team[THREADS];
    MPI_Comm comms[THREADS];
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++) pthread_create(&team[i], NULL, exchange, &comms[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(team[i], NULL);
}

int main(int argc, char **argv) {
    int provided;
    char name[32];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &me);
    next = (me + 1) % RANKS, previous = (me + RANKS - 1) % RANKS;
    snprintf(name, sizeof name, "expected.%d", me);
    expected = fopen(name, "w");
    if (provided != MPI_THREAD_MULTIPLE || !expected) abort();
    send_modes(), derived_types(), no_partner(), split_communicators(), intercommunicator();
    cartesian_neighbours(), persistent(), matched_receive(), cancelled(), in_place();
    collectives(), one_sided(), files();
#if MPI_VERSION >= 4
    mpi_4();
#endif
    threads();
    fclose(expected);
    return MPI_Finalize();
}
