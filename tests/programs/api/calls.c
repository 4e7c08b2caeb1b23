/* Uses the API as a program written for CrayPat does. It is C and C++. The argument picks a case. */
#ifdef CRAYPAT
#include <pat_api.h>
#endif

#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *visit(void *label) {
    PAT_region_push((const char *)label);
    PAT_region_pop((const char *)label);
    return NULL;
}

static void here(const char *label) { visit((void *)label); }

static void on_a_thread(const char *label) {
    pthread_t thread;
    pthread_create(&thread, NULL, visit, (void *)label);
    pthread_join(thread, NULL);
}

static void regions(void) {
    for (int step = 0; step < 3; step++) {
        assert(PAT_region_begin(1, "solve") == PAT_API_OK);
        here("inner");
        assert(PAT_region_end(1) == PAT_API_OK);
    }
}

static void mismatches(void) {
    assert(PAT_region_end(7) == PAT_API_FAIL);
    assert(PAT_region_pop("never pushed") == PAT_API_FAIL);
    PAT_region_begin(2, "outer");
    PAT_region_begin(3, "left open");
    assert(PAT_region_end(2) == PAT_API_FAIL);
    regions();
}

static void switches(void) {
    assert(PAT_record(PAT_STATE_OFF) == PAT_STATE_ON);
    assert(PAT_record(PAT_STATE_QUERY) == PAT_STATE_OFF);
    here("unseen"), on_a_thread("unseen"), usleep(50000);
    assert(PAT_record(PAT_STATE_ON) == PAT_STATE_OFF);

    assert(PAT_state(PAT_STATE_OFF) == PAT_STATE_ON);
    here("unseen"), on_a_thread("another thread");
    assert(PAT_state(PAT_STATE_ON) == PAT_STATE_OFF);

    assert(PAT_tracing_state(PAT_STATE_OFF) == PAT_STATE_ON);
    here("unseen");
    assert(PAT_tracing_state(PAT_STATE_ON) == PAT_STATE_OFF);

    assert(PAT_sampling_state(PAT_STATE_OFF) == PAT_STATE_ON);
    here("without samples");
    assert(PAT_sampling_state(PAT_STATE_QUERY) == PAT_STATE_OFF);
}

static void flush_and_die(void) {
    unsigned long bytes = 0;
    regions();
    assert(PAT_flush_buffer() == PAT_API_OK);
    assert(PAT_flush_buffer(&bytes) == PAT_API_OK && bytes > 0);
    here("unseen");
    raise(SIGKILL);
}

static void counters(void) {
    enum { PAGES = 100 };
    const char *name;
    unsigned long before, after;
    int events;
    long page = sysconf(_SC_PAGESIZE);
    volatile char *memory = (char *)mmap(NULL, PAGES * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(PAT_counters(PAT_CTRS_CPU, NULL, NULL, &events) == PAT_API_OK && events == 1);
    PAT_counters(PAT_CTRS_CPU, &name, &before, &events);
    PAT_counters(PAT_CTRS_CPU, &name, &before, &events);
    for (int i = 0; i < PAGES; i++) memory[i * page] = 1;
    PAT_counters(PAT_CTRS_CPU, &name, &after, &events);
    printf("%lu %s\n", after - before, name);
}

int main(int argc, char **argv) {
    const char *names[] = {"regions", "mismatches", "switches", "flush", "counters"};
    void (*cases[])(void) = {regions, mismatches, switches, flush_and_die, counters};
    for (int i = 0; argc > 1 && i < 5; i++)
        if (strcmp(argv[1], names[i]) == 0) cases[i]();
}
