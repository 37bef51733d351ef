// What the shim tells of its work at exit, when it is asked to.
#pragma once

void report_at_load(void);

// report_start_clocks is for the first use of CUDA. The report's times run from there, as the
// counters do, so that loading a large program does not decide its state.
void report_start_clocks(void);
