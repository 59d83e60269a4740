/* Runs a command as on Linux 5.10: later system calls fail with ENOSYS, and later flags with EINVAL. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LAST_SYSCALL __NR_process_madvise

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define FAIL(number) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (number))

/* The argument's lower half, on a little-endian machine. */
#define REJECT_IF(call, argument, test, value)                                                               \
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_##call, 0, 3), LOAD(args[argument]),                  \
        BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), FAIL(EINVAL)
#define ALLOW_FLAGS(call, argument, allowed) REJECT_IF(call, argument, BPF_JSET, ~(unsigned)(allowed))
#define ALLOW_UP_TO(call, argument, maximum) REJECT_IF(call, argument, BPF_JGT, maximum)

int main(int argc, char **argv) {
    struct sock_filter instructions[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LAST_SYSCALL, 0, 1),
        FAIL(ENOSYS),
        ALLOW_FLAGS(close_range, 2, 0x2),  /* UNSHARE */
        ALLOW_FLAGS(memfd_create, 1, 0x7), /* CLOEXEC, ALLOW_SEALING, HUGETLB */
        ALLOW_FLAGS(pidfd_open, 1, 04000), /* NONBLOCK */
        ALLOW_FLAGS(pidfd_send_signal, 3, 0),
        ALLOW_UP_TO(madvise, 2, 21),    /* MADV_PAGEOUT */
        ALLOW_UP_TO(prctl, 0, 58),      /* PR_GET_IO_FLUSHER */
        ALLOW_UP_TO(getsockopt, 2, 68), /* SO_DETACH_REUSEPORT_BPF */
        ALLOW_UP_TO(setsockopt, 2, 68),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(instructions) / sizeof(instructions[0]), instructions};
    if (argc > 1 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(argv[1], argv + 1);
    perror("old-kernel");
    return 1;
}
