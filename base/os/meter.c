#include "base/os/meter.h"

#include "base/os/clock.h"

void meter_begin(struct meter *meter)
{
    if (meter->is_on)
        *meter = (struct meter){true, meter->cpu_ns, clock_cpu_ns(), clock_monotonic_ns()};
}

void meter_enter(struct meter *meter)
{
    if (meter->is_on)
        meter->inside_ns -= clock_monotonic_ns();
}

void meter_leave(struct meter *meter)
{
    if (meter->is_on)
        meter->inside_ns += clock_monotonic_ns();
}

void meter_end(struct meter *meter)
{
    if (!meter->is_on)
        return;
    double share = (double)meter->inside_ns / (double)(clock_monotonic_ns() - meter->began_ns + 1);
    meter->cpu_ns += (int64_t)(share * (double)(clock_cpu_ns() - meter->began_cpu_ns));
}
