/* Starts MPI through a session, where the library has them, and sends 12 bytes to the next rank. */
#include <mpi.h>
#include <stdio.h>

int main(void) {
#ifdef MPI_SESSION_NULL
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int me, ranks, values[3] = {0};
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "ring", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &ranks);
    MPI_Sendrecv_replace(values, 3, MPI_INT, (me + 1) % ranks, 0, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
#else
    return puts("no sessions") < 0;
#endif
}
