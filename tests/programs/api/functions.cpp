// Functions of known calls, for -finstrument-functions. With -DCRAYPAT it switches one off.
#ifdef CRAYPAT
#include <pat_api.h>
#endif

#include <cstdio>

static volatile long total;

extern "C" void tiny() { total = total + 1; }

namespace solver {
void thrower() { throw 1; }

void step(int, double) {
    try {
        thrower();
    } catch (int) {
        total = total + 1;
    }
}
} // namespace solver

extern "C" void setup() {
    for (int call = 0; call < 50000; call++) tiny();
}

int main() {
    setup();
    for (int call = 0; call < 5; call++) solver::step(call, 0);
#ifdef CRAYPAT
    PAT_trace_function(reinterpret_cast<const void *>(solver::step), PAT_STATE_OFF);
#endif
    solver::step(0, 0);
    std::printf("%ld\n", total);
}
