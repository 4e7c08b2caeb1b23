/* Copies standard input to standard output by characters, and then lets threads share both kinds of
 * stream. It exits with 1 if a character is lost or doubled. pat does not see `thrd_create`. */
#include <stdio.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

enum { EACH = 300000, MAX_THREADS = 4 };

static FILE *file;

static int put(void *unused) {
    for (int count = 0; count < EACH; count++)
        if (putc(0x1ff, file) != 0xff) _exit(1);
    return (void)unused, EACH;
}

static int get(void *unused) {
    int count = 0;
    while (getc(file) == 0xff) count++;
    return (void)unused, count;
}

static int sum_over_threads(thrd_start_t work, int others) {
    thrd_t threads[MAX_THREADS];
    for (int index = 0; index < others; index++)
        if (thrd_create(&threads[index], work, NULL) != thrd_success) _exit(1);
    int sum = work(NULL);
    for (int index = 0, part; index < others; index++) thrd_join(threads[index], &part), sum += part;
    return sum;
}

static void share(void) {
    for (int others = 0; others < MAX_THREADS; others++) {
        file = tmpfile();
        int written = sum_over_threads(put, others);
        rewind(file);
        if (sum_over_threads(get, others) != written) _exit(1);
        fclose(file);
    }
}

int main(void) {
    for (int character; (character = getchar()) != EOF;) {
        ungetc(character, stdin);
        putchar(fgetc(stdin));
    }
    fflush(stdout);
    share();
    /* A child lacks pat's threads, and may have as many of its own. */
    int status;
    if (fork() == 0) share(), _exit(0);
    return wait(&status) < 0 || status != 0;
}
