// A name service for LD_PRELOAD. Users and hosts whose names start with "slow" never get an answer,
// and each try adds a byte to the file "hung". While the file "down" exists, every user's look-up fails.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

static void hang_if_slow(const char *name) {
    if (!name || strncmp(name, "slow", 4) != 0) return;
    int tally = open("hung", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (write(tally, "x", 1) == 1) close(tally);
    for (;;) pause();
}

int getpwnam_r(const char *name, struct passwd *user, char *buffer, size_t size, struct passwd **found) {
    hang_if_slow(name);
    if (access("down", F_OK) == 0) {
        *found = NULL;
        return errno = EIO;
    }
    __typeof__(getpwnam_r) *real = dlsym(RTLD_NEXT, "getpwnam_r");
    return real(name, user, buffer, size, found);
}

int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **found) {
    hang_if_slow(host);
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(host, service, hints, found);
}
