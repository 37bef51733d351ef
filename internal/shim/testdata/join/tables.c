// This gives the test driver as many relocations as a real one, so that its symbols are pages away from its code.
static char target;
void *const many_relocations[8192] = {[0 ... 8191] = &target};
