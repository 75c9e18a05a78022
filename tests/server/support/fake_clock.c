// Preloaded into a server, this shifts its clocks by two numbers of milliseconds, which a test
// keeps in the file that $FAKE_CLOCK names: one for the system's clock, one for the steady clock.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const int64_t no_shifts[2];
static const volatile int64_t *shifts = no_shifts;

__attribute__((constructor)) static void map_shifts(void) {
    shifts = mmap(NULL, sizeof no_shifts, PROT_READ, MAP_SHARED, open(getenv("FAKE_CLOCK"), O_RDONLY), 0);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int status = syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) {
        int64_t ms = now->tv_sec * 1000 + now->tv_nsec / 1000000 + shifts[clock == CLOCK_MONOTONIC];
        now->tv_sec = ms / 1000;
        now->tv_nsec = ms % 1000 * 1000000 + now->tv_nsec % 1000000;
    }
    return status;
}

int gettimeofday(struct timeval *now, void *zone) {
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    TIMESPEC_TO_TIMEVAL(now, &exact);
    return 0;
}

time_t time(time_t *seconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return seconds ? *seconds = now.tv_sec : now.tv_sec;
}

// Valkey binds a module to the C library directly, which would bypass the functions above.
void *dlopen(const char *path, int flags) {
    void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    return real(path, flags & ~RTLD_DEEPBIND);
}
