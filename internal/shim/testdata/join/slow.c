// A library that is bound to the driver, and whose binding then takes long. It ends with a write beside the driver's slot.
int cuCtxSynchronize(void);
void while_binding(void);

static void nothing(void) {}

static void (*volatile const callback)(void) = while_binding;

static void *choose(void) { return callback(), nothing; }

static void chosen(void) __attribute__((ifunc("choose")));

void use(void) { cuCtxSynchronize(), chosen(); }
