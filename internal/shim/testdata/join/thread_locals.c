// A library with large thread-locals of the kind for which the system loader must find room as a program starts.
__attribute__((tls_model("initial-exec"))) __thread char large[1 << 16];

char *use_large(void) { return large; }
