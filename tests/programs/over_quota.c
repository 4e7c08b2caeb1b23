/* Runs a command as a user whose quota is used up: of "bytes", or of "files" too. Few kernels can
 * keep a real quota in a test, so the kernel's filter gives the same error. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
/* The call fails if its argument passes the test. */
#define REFUSE(call, argument, test, value)                                 \
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3), LOAD(args[argument]), \
        BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDQUOT)

int main(int argc, char **argv) {
    if (argc < 3) return 1;
    unsigned creating = strcmp(argv[1], "files") == 0 ? O_CREAT : 0;
    struct sock_filter rules[] = {
        REFUSE(SYS_write, 0, BPF_JGT, STDERR_FILENO),
        REFUSE(SYS_pwrite64, 0, BPF_JGT, STDERR_FILENO),
        REFUSE(SYS_openat, 2, BPF_JSET, creating),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(argv[2], argv + 2);
    return 1;
}
