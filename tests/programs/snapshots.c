/* Asks for as many snapshots as its argument says. Each follows a call of `step`, and each of the
 * first 40 a new region too, so that they grow. With a second argument it then runs that command
 * and asks for three more, or for "kill" ends as a lost rank does. */
#include <pat_api.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void step(const char *name) {
    PAT_region_push(name);
    PAT_region_pop(name);
}

int main(int count, char **arguments) {
    for (int number = 0; number < atoi(arguments[1]); number++) {
        char name[64];
        snprintf(name, sizeof name, "a region that makes the tree larger, %d", number % 40);
        step(name);
        step("step");
        PAT_flush_buffer(NULL);
    }
    if (count < 3) return 0;
    if (strcmp(arguments[2], "kill") == 0) raise(SIGKILL);
    int status = system(arguments[2]);
    for (int number = 0; number < 3; number++) PAT_flush_buffer(NULL);
    return status;
}
