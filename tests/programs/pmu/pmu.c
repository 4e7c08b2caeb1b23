/* A simulated x86 PMU with Linux's driver, to be preloaded. It answers perf_event_open for hardware
 * events, and the calls on their descriptors. The program's own rdpmc faults, and is answered here.
 *
 * $PMU_ROOT is a folder with the machine's /proc and /sys, and the file `machine` that `load` reads.
 * Time passes only in pmu_work, so all counts are known beforehand. Each thread is alone on CPU 0. */
#define _GNU_SOURCE
#include "pmu.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { FIRST_FIXED = 32, METRICS = 48, WIDTH = 48, SLOTS = 0x400, UNCORE_COUNTERS = 4 };
enum { PAIRED = 1, HALVING = 2 };
enum { STOPPED_CLOCK, TSC_CLOCK, NO_USER_CLOCK };
enum { MAX_EVENTS = 2048, MAX_ROWS = 512, MAX_ACTIVE = 64, PAGE = 4096, TURN_NANOS = 1000000 };
/* The rate of an event that the machine's file lacks. */
enum { UNKNOWN_RATE = 999983 };

/* The machine: rows of numbers, whose first is a PMU's type. */
struct table {
    uint64_t rows[MAX_ROWS][6];
    int length;
};
static struct table cores;       /* general counters */
static struct table constraints; /* mask, lowest and highest masked config, counters, flags */
static struct table generics;    /* perf_hw_id, config */
static struct table rates;       /* mask, masked config, config1, count per microsecond */
static struct table settings;
static long watchdog, paranoid, clock_kind, nmi, preemption, monitor;

#define EACH_ROW(row, table, type) \
    for (uint64_t *row = table.rows[0]; row < table.rows[table.length]; row += 6) \
        if (row[0] == (type))

struct event {
    _Atomic ino_t inode; /* of its memfd; 0 for a free slot */
    int references, thread, cpu, signal, counter, is_enabled, has_failed;
    /* After an NMI on AMD, the next page that the kernel writes has an offset 2^48 too low. */
    int has_had_nmi, has_low_offset;
    struct event *leader;
    struct perf_event_attr attributes;
    uint64_t type, config, allowed, flags, rate, order, count, enabled, running, overflows;
    int64_t register_minus_count;
    struct perf_event_mmap_page *page;
    void *user_page;
};
static struct event events[MAX_EVENTS];
static _Atomic int used;
static uint64_t next_order, switches;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#define EACH_EVENT(each) \
    for (struct event *each = events; each < events + used; each++) \
        if (each->inode)

static __thread __attribute__((tls_model("initial-exec"))) struct {
    int id, core;
    uint64_t nanos, synced, system_calls, reads;
} self;

static long kernel(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    if (number < 0 && number > -4096)
        return errno = -number, -1;
    return number;
}

static int fail(int error) { return errno = error, -1; }

/* Scheduling */

static int general_counters(uint64_t type) {
    EACH_ROW(row, cores, type) return row[1];
    return 0;
}

static void constrain(struct event *event) {
    event->allowed = (1ull << general_counters(event->type)) - 1;
    EACH_ROW(row, constraints, event->type) {
        uint64_t masked = event->config & row[1];
        if (row[2] <= masked && masked <= row[3]) {
            event->allowed = row[4], event->flags = row[5];
            return;
        }
    }
}

/* Gives each event in turn a free counter, if possible a fixed one. Like Linux, it never goes back. */
static int assign(struct event **list, int *counters, int length, uint64_t taken, int general_left) {
    if (length == 0)
        return 1;
    for (int counter = METRICS; counter >= 0; counter--) {
        int width = counter >= FIRST_FIXED ? 0 : list[0]->flags & PAIRED ? 2 : 1;
        uint64_t bits = counter == METRICS ? 0 : (width == 2 ? 3ull : 1ull) << counter;
        if (!(list[0]->allowed >> counter & 1) || taken & bits || width > general_left)
            continue;
        counters[0] = counter;
        return assign(list + 1, counters + 1, length - 1, taken | bits, general_left - width);
    }
    return 0;
}

static int freedom(const struct event *event) { return __builtin_popcountll(event->allowed); }

/* Checks that the events fit together. On a real CPU, it gives them their counters. */
static int fit(struct event **wanted, int length, int is_real) {
    struct event *list[MAX_ACTIVE];
    int counters[MAX_ACTIVE], general = general_counters(wanted[0]->type), limit = general;
    memcpy(list, wanted, length * sizeof *list);
    for (int i = 0; i < length; i++) {
        if (is_real && list[i]->flags & HALVING)
            limit = general / 2;
        for (int j = i; j > 0 && freedom(list[j]) < freedom(list[j - 1]); j--) {
            struct event *other = list[j];
            list[j] = list[j - 1], list[j - 1] = other;
        }
    }
    if (!assign(list, counters, length, 0, limit))
        return 0;
    for (int i = 0; is_real && i < length; i++)
        list[i]->counter = counters[i];
    return 1;
}

static int append_group(struct event **list, int length, const struct event *leader) {
    EACH_EVENT(event) if (event->leader == leader && length < MAX_ACTIVE) list[length++] = event;
    return length;
}

static uint64_t tsc_nanos(void) { return __builtin_ia32_rdtsc() * 3 >> 3; }

uint64_t pmu_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return clock_kind == TSC_CLOCK ? tsc_nanos() : time.tv_sec * 1000000000ull + time.tv_nsec;
}

static uint32_t register_of(int counter) {
    if (counter == METRICS)
        return 1 << 29;
    return counter >= FIRST_FIXED ? 1 << 30 | (counter - FIRST_FIXED) : counter;
}

static void publish(struct event *event) {
    struct perf_event_mmap_page *page = event->page;
    page->lock += 2;
    page->index = event->counter < 0 ? 0 : register_of(event->counter) + 1;
    page->offset = event->counter < 0 ? (int64_t)event->count : -event->register_minus_count;
    page->offset -= (int64_t)event->has_low_offset << WIDTH;
    page->time_enabled = event->enabled, page->time_running = event->running;
    page->cap_user_rdpmc = 1, page->pmc_width = WIDTH;
    page->cap_user_time = clock_kind != NO_USER_CLOCK;
    if (clock_kind == TSC_CLOCK)
        page->time_mult = 3, page->time_shift = 3, page->time_offset = -self.synced;
}

static void pass(uint64_t nanos, uint64_t microseconds_of_events, int is_in_kernel) {
    EACH_EVENT(event) {
        if (!event->leader->is_enabled || (event->cpu < 0 && event->thread != self.id))
            continue;
        event->enabled += nanos;
        if (event->cpu < 0 && event->counter < 0)
            continue;
        event->running += nanos;
        if (!(is_in_kernel ? event->attributes.exclude_kernel : event->attributes.exclude_user))
            event->count += event->rate * microseconds_of_events;
    }
}

static void follow_the_clock(void) {
    uint64_t now = pmu_now();
    if (clock_kind != STOPPED_CLOCK && self.synced)
        pass(now - self.synced, 0, 0);
    self.synced = now;
}

/* Pinned groups come before the CPU's, and those before the thread's, which rotate. */
static uint64_t rank_of(const struct event *leader) {
    return (uint64_t)(leader->attributes.pinned ? 0 : leader->cpu == 0 ? 1 : 2) << 32 | leader->order;
}

static struct event *next_leader(uint64_t type, uint64_t after) {
    struct event *next = NULL;
    EACH_EVENT(event) {
        int is_here = event->cpu == 0 || (event->cpu < 0 && event->thread == self.id);
        if (event->leader == event && event->is_enabled && !event->has_failed && is_here &&
            event->type == type && rank_of(event) > after && (!next || rank_of(event) < rank_of(next)))
            next = event;
    }
    return next;
}

/* Takes the thread off the CPU and puts it back. Returns its first group if one had to wait. */
static struct event *context_switch(void) {
    uint64_t type = cores.rows[self.core][0];
    struct event held[8] = {0}, *list[MAX_ACTIVE], *first = NULL, *leader;
    int length = 0, has_waiting = 0;
    follow_the_clock();
    EACH_EVENT(event) if (event->thread == self.id && event->counter >= 0) {
        event->counter = -1, event->has_had_nmi = event->has_low_offset = 0;
        publish(event);
    }
    for (; length < watchdog + monitor; length++) {
        held[length].type = type, held[length].config = 0xfe;
        EACH_ROW(row, generics, type)
        if (length < watchdog && row[1] == PERF_COUNT_HW_CPU_CYCLES) held[length].config = row[2];
        constrain(list[length] = &held[length]);
    }
    for (uint64_t rank = 0; !has_waiting && (leader = next_leader(type, rank)); rank = rank_of(leader)) {
        int longer = append_group(list, length, leader);
        if (!first && leader->cpu < 0 && !leader->attributes.pinned)
            first = leader;
        if (fit(list, longer, 1))
            length = longer;
        else if (leader->attributes.pinned)
            leader->has_failed = 1;
        else
            has_waiting = 1;
    }
    /* As before Linux 5.15, the page of a waiting group is not brought up to date. */
    EACH_EVENT(event) if (event->thread == self.id && event->counter >= 0) {
        event->register_minus_count = -(int64_t)event->count - 1000 * (int64_t)(++switches % 9973);
        publish(event);
    }
    return has_waiting ? first : NULL;
}

static void signal_overflows(void) {
    EACH_EVENT(event) {
        uint64_t period = event->attributes.sample_period;
        if (event->thread == self.id && event->signal && event->count / period > event->overflows) {
            siginfo_t info = {.si_signo = event->signal, .si_code = POLL_IN};
            event->overflows = event->count / period;
            kernel(SYS_rt_tgsigqueueinfo, getpid(), self.id, event->signal, (long)&info, 0, 0);
            /* Simulated work takes no time, so the next overflow would fall in pat's pause after a sample. */
            kernel(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = 2000000}, 0, 0, 0, 0, 0);
        }
    }
}

void pmu_work(uint64_t microseconds, uint64_t intensity, int is_in_kernel) {
    self.id = gettid();
    while (microseconds > 0) {
        uint64_t left_of_turn = (TURN_NANOS - self.nanos % TURN_NANOS) / 1000;
        uint64_t step = microseconds < left_of_turn ? microseconds : left_of_turn;
        pthread_mutex_lock(&lock);
        pass(clock_kind == STOPPED_CLOCK ? 1000 * step : 0, step * intensity, is_in_kernel);
        self.nanos += 1000 * step, microseconds -= step;
        if (step == left_of_turn) {
            struct event *first = context_switch();
            if (first)
                first->order = ++next_order;
            self.core = self.nanos / TURN_NANOS / 12 % cores.length;
            context_switch();
        } else if (clock_kind == STOPPED_CLOCK) {
            EACH_EVENT(event) if (event->thread == self.id && event->counter >= 0) publish(event);
        }
        pthread_mutex_unlock(&lock);
        signal_overflows();
    }
}

void pmu_monitor(int counters) {
    pthread_mutex_lock(&lock);
    monitor = counters;
    context_switch();
    pthread_mutex_unlock(&lock);
}

uint64_t pmu_system_calls(void) { return self.system_calls; }

static void on_fault(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL || memcmp((void *)registers[REG_RIP], "\x0f\x33", 2) != 0) {
        signal(number, SIG_DFL);
        return;
    }
    if (preemption && ++self.reads % preemption == 0) {
        pthread_mutex_lock(&lock);
        context_switch();
        pthread_mutex_unlock(&lock);
    }
    uint64_t value = 0x123456789a;
    EACH_EVENT(event) {
        if (event->thread == self.id && event->counter >= 0 && event->counter != METRICS &&
            register_of(event->counter) == (uint32_t)registers[REG_RCX])
            value = (event->count + event->register_minus_count) & ((1ull << WIDTH) - 1);
    }
    registers[REG_RAX] = (uint32_t)value, registers[REG_RDX] = value >> 32, registers[REG_RIP] += 2;
}

/* Opening and reading */

static void load(void) {
    const struct {
        const char *name;
        struct table *table;
    } kinds[] = {{"core", &cores}, {"constraint", &constraints}, {"generic", &generics},
                 {"rate", &rates}, {"settings", &settings}};
    char line[256], name[16];
    snprintf(line, sizeof line, "%s/machine", getenv("PMU_ROOT"));
    FILE *file = fopen(line, "r");
    while (fgets(line, sizeof line, file)) {
        uint64_t row[6] = {0};
        sscanf(line, "%15s %lu %lu %lu %lu %lu %lu", name, row, row + 1, row + 2, row + 3, row + 4, row + 5);
        for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
            if (strcmp(name, kinds[i].name) == 0)
                memcpy(kinds[i].table->rows[kinds[i].table->length++], row, sizeof row);
    }
    fclose(file);
    const uint64_t *row = settings.rows[0];
    watchdog = row[0], paranoid = row[1], clock_kind = row[2], nmi = row[3], preemption = row[4];
    monitor = row[5];
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
}

__attribute__((constructor)) static void load_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

static struct event *event_of(int descriptor) {
    struct stat status;
    if (used == 0 || fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 0)
        return NULL;
    EACH_EVENT(event) if (event->inode == status.st_ino) return event;
    return NULL;
}

/* Fills in what the attributes ask for, and returns 0 or the kernel's error. */
static int check(struct event *event, struct event *leader) {
    const struct perf_event_attr *attributes = &event->attributes;
    event->type = attributes->type, event->config = attributes->config;
    if (event->type == PERF_TYPE_HW_CACHE)
        return ENOENT;
    if (event->type == PERF_TYPE_HARDWARE) {
        event->type = attributes->config >> 32 ? attributes->config >> 32 : PERF_TYPE_RAW;
        event->config = 0;
        EACH_ROW(row, generics, event->type) if (row[1] == (uint32_t)attributes->config) event->config = row[2];
        if (event->config == 0)
            return ENOENT;
    }
    if (paranoid > (event->cpu >= 0 ? 0 : attributes->exclude_kernel ? 2 : 1))
        return EACCES;
    int is_known = 0;
    EACH_ROW(row, rates, event->type)
    if ((event->config & row[1]) == row[2] && attributes->config1 == row[3]) is_known = 1, event->rate += row[4];
    event->rate = is_known ? event->rate : UNKNOWN_RATE;
    constrain(event);
    if (event->allowed >> METRICS && (!leader || leader->config != SLOTS))
        return EINVAL;
    if (leader && leader->type != event->type)
        return EINVAL;
    struct event *list[MAX_ACTIVE + 1] = {event};
    int length = leader ? append_group(list, 1, leader) : 1;
    if (!general_counters(event->type))
        return event->cpu < 0 || length > UNCORE_COUNTERS ? EINVAL : 0;
    return fit(list, length, 0) ? 0 : EINVAL;
}

static long open_event(const struct perf_event_attr *attributes, int cpu, int group) {
    struct event new = {.attributes = *attributes, .cpu = cpu, .counter = -1, .references = 1};
    struct event *leader = event_of(group), *event = events;
    new.thread = cpu < 0 ? self.id : 0;
    int error = check(&new, leader), descriptor = error ? fail(error) : memfd_create("perf_event", MFD_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || ftruncate(descriptor, PAGE) != 0 || fstat(descriptor, &status) != 0)
        return -1;
    while (event->inode || event->references)
        event++;
    new.page = (void *)kernel(SYS_mmap, 0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    new.leader = leader ? leader : event, new.order = ++next_order;
    *event = new;
    event->inode = status.st_ino;
    used = event - events < used ? used : event - events + 1;
    return descriptor;
}

static long read_group(struct event *leader, uint64_t *words, size_t bytes) {
    uint64_t answer[3 + MAX_ACTIVE] = {0};
    if (leader->has_failed)
        return 0;
    pthread_mutex_lock(&lock);
    if (leader->thread == self.id && clock_kind != STOPPED_CLOCK)
        follow_the_clock();
    answer[1] = leader->enabled, answer[2] = leader->running;
    for (uint64_t order = 0;; answer[0]++) {
        struct event *next = answer[0] == 0 ? leader : NULL;
        EACH_EVENT(event)
        if (answer[0] > 0 && event->leader == leader && event != leader && event->order > order &&
            (!next || event->order < next->order))
            next = event;
        if (!next)
            break;
        answer[3 + answer[0]] = next->count, order = next == leader ? 0 : next->order;
    }
    pthread_mutex_unlock(&lock);
    size_t needed = (3 + answer[0]) * sizeof *answer;
    return needed > bytes ? fail(ENOSPC) : (memcpy(words, answer, needed), (long)needed);
}

static long control(struct event *event, unsigned long request, void *argument) {
    if (request == PERF_EVENT_IOC_ID)
        return *(uint64_t *)argument = event->inode, 0;
    pthread_mutex_lock(&lock);
    follow_the_clock();
    event->is_enabled = request != PERF_EVENT_IOC_DISABLE;
    context_switch();
    if (clock_kind == STOPPED_CLOCK)
        pass(1000, 0, 0);
    context_switch();
    /* With nmi 2, the page is rewritten at once. */
    EACH_EVENT(member) if (nmi && member->leader == event && member->counter >= 0) {
        member->has_had_nmi = 1, member->has_low_offset = nmi == 2;
        publish(member);
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

/* An event lasts while it has a descriptor or a mapping. */
static void hold(struct event *event, int change) {
    pthread_mutex_lock(&lock);
    event->references += change;
    if (event->references == 0) {
        event->is_enabled = 0;
        event->inode = 0;
        kernel(SYS_munmap, (long)event->page, PAGE, 0, 0, 0, 0);
        EACH_EVENT(member) if (member->leader == event) member->leader = member, member->counter = -1;
    }
    pthread_mutex_unlock(&lock);
}

static const char *redirect(const char *path, char *buffer) {
    static const char *const simulated[] = {
        "/proc/cpuinfo", "/proc/sys/kernel/nmi_watchdog", "/proc/sys/kernel/perf_event_paranoid",
        "/proc/sys/kernel/watchdog_cpumask", "/sys/bus/event_source", "/sys/devices/system/cpu",
        "/sys/class/powercap", "/sys/cray"};
    for (size_t i = 0; i < sizeof simulated / sizeof *simulated; i++)
        if (strncmp(path, simulated[i], strlen(simulated[i])) == 0)
            return snprintf(buffer, PAGE, "%s%s", getenv("PMU_ROOT"), path), buffer;
    return path;
}

static long dispatch(long number, long a, long b, long c, long d, long e, long f) {
    struct event *event;
    char path[PAGE];
    uint64_t mask;
    long result;
    switch (number) {
    case SYS_perf_event_open: {
        uint32_t type = ((struct perf_event_attr *)a)->type;
        if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT)
            break;
        load_once();
        self.id = gettid(), mask = 1 << (SIGSEGV - 1);
        kernel(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&mask, 0, sizeof mask, 0, 0);
        pthread_mutex_lock(&lock);
        result = open_event((void *)a, (int)c, (int)d);
        pthread_mutex_unlock(&lock);
        return result;
    }
    case SYS_rt_sigprocmask: /* A real rdpmc needs no signal. */
        if (b && a != SIG_UNBLOCK)
            mask = *(uint64_t *)b & ~(1ull << (SIGSEGV - 1)), b = (long)&mask;
        break;
    case SYS_openat:
        b = (long)redirect((char *)b, path);
        break;
    case SYS_read:
    case SYS_ioctl:
        if (!(event = event_of(a)))
            break;
        self.system_calls++;
        return number == SYS_read ? read_group(event, (void *)b, c) : control(event, b, (void *)c);
    case SYS_fcntl:
        if (!(event = event_of(a)))
            break;
        if ((int)b == F_SETSIG)
            event->signal = c;
        if ((result = kernel(number, a, b, c, 0, 0, 0)) >= 0 && (int)b == F_DUPFD_CLOEXEC)
            hold(event, 1);
        return result;
    case SYS_close:
        if ((event = event_of(a)))
            hold(event, -1);
        break;
    case SYS_mmap:
        if (!(d & MAP_SHARED) || !(event = event_of(e)))
            break;
        event->user_page = (void *)kernel(number, a, b, c, d, e, f);
        madvise(event->user_page, b, MADV_DONTFORK);
        hold(event, 1);
        event->has_low_offset = event->has_had_nmi;
        publish(event);
        return (long)event->user_page;
    case SYS_munmap:
        EACH_EVENT(mapped) if (mapped->user_page == (void *)a) mapped->user_page = NULL, hold(mapped, -1);
        break;
    }
    return kernel(number, a, b, c, d, e, f);
}

/* The C library's functions. Arguments that the caller did not pass are not used. */

#define NEXT_ARGUMENTS(last, count) \
    long next[count]; \
    va_list list; \
    va_start(list, last); \
    for (int i = 0; i < count; i++) \
        next[i] = va_arg(list, long); \
    va_end(list)

long syscall(long number, ...) {
    NEXT_ARGUMENTS(number, 6);
    return dispatch(number, next[0], next[1], next[2], next[3], next[4], next[5]);
}

int ioctl(int descriptor, unsigned long request, ...) {
    NEXT_ARGUMENTS(request, 1);
    return dispatch(SYS_ioctl, descriptor, request, next[0], 0, 0, 0);
}

int fcntl(int descriptor, int command, ...) {
    NEXT_ARGUMENTS(command, 1);
    return dispatch(SYS_fcntl, descriptor, command, next[0], 0, 0, 0);
}

int open64(const char *path, int flags, ...) {
    NEXT_ARGUMENTS(flags, 1);
    return dispatch(SYS_openat, AT_FDCWD, (long)path, flags, next[0], 0, 0);
}

int close(int descriptor) { return dispatch(SYS_close, descriptor, 0, 0, 0, 0, 0); }

void *mmap(void *address, size_t length, int protection, int flags, int descriptor, off_t offset) {
    return (void *)dispatch(SYS_mmap, (long)address, length, protection, flags, descriptor, offset);
}

int munmap(void *address, size_t length) { return dispatch(SYS_munmap, (long)address, length, 0, 0, 0, 0); }

DIR *opendir(const char *path) {
    char buffer[PAGE];
    int descriptor = open(redirect(path, buffer), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return descriptor < 0 ? NULL : fdopendir(descriptor);
}
