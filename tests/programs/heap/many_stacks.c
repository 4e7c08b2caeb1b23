/* Allocates a block from each of 2,048 stacks, and prints the CPU seconds of that. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *volatile block;

static void level0(void) { block = malloc(64); }
#define LEVEL(name, inner) \
    static void name(void) { \
        inner(); \
        inner(); \
    }
LEVEL(level1, level0)
LEVEL(level2, level1)
LEVEL(level3, level2)
LEVEL(level4, level3)
LEVEL(level5, level4)
LEVEL(level6, level5)
LEVEL(level7, level6)
LEVEL(level8, level7)
LEVEL(level9, level8)
LEVEL(level10, level9)
LEVEL(level11, level10)

int main(void) {
    clock_t start = clock();
    level11();
    printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
}
