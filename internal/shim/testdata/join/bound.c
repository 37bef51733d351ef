// A library that the system loader binds to a driver call in each way that it can.
int cuCtxSynchronize(void);

int (*in_data)(void) = cuCtxSynchronize;
int (*const in_protected_data[])(void) = {cuCtxSynchronize};

void show_bindings(void (*print_owner)(void *)) {
	volatile int first = 0; // so that the table is really read
	print_owner(cuCtxSynchronize);
	print_owner(in_data);
	print_owner(in_protected_data[first]);
}
