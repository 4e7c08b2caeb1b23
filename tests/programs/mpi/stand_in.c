/* With -DLIBRARY, an MPI of one rank that has an ABI of its own and no PMPI_ names. Else a program
 * that uses it. */
struct handle;
int MPI_Init(int *argc, char ***argv);
int MPI_Bcast(void *buffer, int count, struct handle *type, int root, struct handle *comm);
int MPI_Finalize(void);

#ifdef LIBRARY
int MPI_Init(int *argc, char ***argv) { return (void)argc, (void)argv, 0; }
int MPI_Bcast(void *buffer, int count, struct handle *type, int root, struct handle *comm) {
    return (void)type, (void)root, (void)comm, *(int *)buffer = count, 0;
}
int MPI_Finalize(void) { return 0; }
#else
int main(int argc, char **argv) {
    int value = 0;
    MPI_Init(&argc, &argv);
    MPI_Bcast(&value, 7, (struct handle *)1, 0, (struct handle *)2);
    return MPI_Finalize() || value != 7;
}
#endif
