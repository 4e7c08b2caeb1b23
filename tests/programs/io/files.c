/* Writes files with each kind of call, and reads them back whole. It fails if a result or errno is
 * not what the C library promises. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : abort())

static char block[1000];
static int log_file;

static void posix(void) {
    struct iovec parts[] = {{block, 100}, {block, 200}};
    int file = open("posix.dat", O_CREAT | O_RDWR, 0600);
    for (int i = 0; i < 10; i++)
        CHECK(write(file, block, 1000) == 1000);
    CHECK(writev(file, parts, 2) == 300 && pwrite(file, block, 50, 10300) == 50);
    CHECK(fdatasync(file) == 0 && lseek(file, 0, SEEK_SET) == 0);
    CHECK(readv(file, parts, 2) == 300);
    while (read(file, block, sizeof block) > 0) {}
    CHECK(close(file) == 0);

    /* A socket gets the same number, and then a file takes its place. */
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && ends[0] == file);
    CHECK(write(ends[0], block, 77) == 77 && read(ends[1], block, 77) == 77);
    CHECK(dup2(creat("moved.dat", 0600), ends[0]) == ends[0] && write(ends[0], block, 5) == 5);
}

static void streams(void) {
    FILE *file = fopen("text.dat", "w");
    CHECK(file);
    /* More integers and more floats than fit in registers. */
    fprintf(file, "%d %d %d %d %d %d %d %s %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1f %.1Lf\n", 1, 2,
            3, 4, 5, 6, 7, "x", 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.L);
    fputs("second\n", file);
    fprintf(file, "%d %.1f", 42, 2.5);
    fputc('\n', file);
    CHECK(fwrite(block, 10, 100, file) == 100 && fflush(file) == 0);
    CHECK(freopen("text.dat", "r", file));

    char line[100], *second = NULL;
    size_t room = 0;
    int number;
    double fraction;
    CHECK(fgets(line, sizeof line, file) && getline(&second, &room, file) == 7);
    CHECK(!strcmp(line, "1 2 3 4 5 6 7 x 1.0 2.0 3.0 4.0 5.0 6.0 7.0 8.0 9.0 10.0\n"));
    CHECK(fscanf(file, "%d %lf", &number, &fraction) == 2 && number == 42 && fraction == 2.5);
    CHECK(fgetc(file) == '\n' && fread(block, 4, 250, file) == 250 && fgetc(file) == EOF);
    free(second);
    fclose(file);
}

static void errors(void) {
    CHECK(open("absent/file", O_RDONLY) == -1 && errno == ENOENT);
    CHECK(write(999, block, 1) == -1 && errno == EBADF);
    int file = open("/dev/full", O_WRONLY);
    CHECK(write(file, block, 10) == -1 && errno == ENOSPC);
    errno = EDOM;
    FILE *memory = fmemopen(block, sizeof block, "w");
    CHECK(memory && fputs("text", memory) >= 0 && fclose(memory) == 0);
    CHECK(close(file) == 0 && errno == EDOM);
}

static void on_signal(int signal) {
    (void)signal;
    CHECK(write(log_file, "s", 1) == 1);
}

static void *log_lines(void *unused) {
    raise(SIGUSR1);
    for (int i = 0; i < 1000; i++)
        CHECK(write(log_file, "line\n", 5) == 5);
    /* Blocks until the thread is cancelled. */
    CHECK(read(STDIN_FILENO, block, 1) == 1);
    return unused;
}

static void threads(void) {
    pthread_t all[3];
    int silent[2];
    CHECK(pipe(silent) == 0 && dup2(silent[0], STDIN_FILENO) == STDIN_FILENO);
    int answer;
    CHECK(write(silent[1], "7\n", 2) == 2 && scanf("%d", &answer) == 1 && answer == 7);
    log_file = open("log.dat", O_CREAT | O_WRONLY | O_APPEND, 0600);
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < 3; i++)
        pthread_create(&all[i], NULL, log_lines, NULL);
    while (lseek(log_file, 0, SEEK_END) < 3 * 5001)
        usleep(1000);
    usleep(100000);
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_cancel(all[i]);
        CHECK(pthread_join(all[i], &result) == 0 && result == PTHREAD_CANCELED);
    }
}

int main(void) {
    posix();
    streams();
    errors();
    threads();
    printf("%s %d\n", "all", 4);
    puts("done");
    return 0;
}
