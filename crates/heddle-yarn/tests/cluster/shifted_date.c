// Adds the seconds in the file that HEDDLE_DATE_SHIFT names to the date, as if someone had set it.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int outcome = syscall(SYS_clock_gettime, clock, time);
    const char *path = clock == CLOCK_REALTIME ? getenv("HEDDLE_DATE_SHIFT") : NULL;
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        char seconds[32] = {0};
        if (read(file, seconds, sizeof seconds - 1) > 0) {
            time->tv_sec += atol(seconds);
        }
        close(file);
    }
    return outcome;
}
