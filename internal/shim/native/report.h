// What the shim tells of its work at exit, when it is asked to.
#pragma once

// report_sign tells "cudactx bench" that a wait has been intercepted.
void report_sign(void);

void report_at_load(void);
