// Another library's hook for a driver call, as a GPU-sharing layer preloads.
int cuCtxSynchronize(void) { return 0; }
