// Scenarios of programs that choose how to wait. Nobody has given a policy.
#include "program.h"

enum { SYNC_MEMOPS = 0x80 };

static bool shim_sleeps(void) {
	int sleeps = clock_state.sleeps;
	wait_for(5 * MS);
	return clock_state.sleeps > sleeps;
}

static bool has_own_block(void) { return (true_flags() & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_BLOCKING_SYNC && !shim_sleeps(); }

// A context that the program sets to block keeps the driver's sleep, in a full queue too, and the others get the shim's.
SCENARIO(own_block) {
	OK(cu.cuInit(0));
	OK(cu.cuDevicePrimaryCtxSetFlags_v2(0, CU_CTX_SCHED_BLOCKING_SYNC | SYNC_MEMOPS));
	CUcontext primary = start(0), own;
	struct page *page = map_page();
	WANT(has_own_block());
	WANT_EQ(seen->flag_writes, 1);
	WANT(page->details[0].traits);
	WANT_EQ(page->devices[0].mode, KEEP);
	seen->queue_depth = 4;
	for (int i = 0; i < 10; i++) launch(NULL, 5 * MS, PLAIN);
	WANT_EQ(clock_state.sleeps, 0);
	WANT_GT(real_yields, 0);

	OK(cu.cuCtxCreate_v2(&own, 0, 0));
	WANT(shim_sleeps());
	WANT(!page->details[0].traits);
	WANT_EQ(page->devices[0].mode, ADAPTIVE);
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_BLOCKING_SYNC));
	WANT(has_own_block());
	OK(cu.cuCtxCreate_v2(&own, CU_CTX_SCHED_BLOCKING_SYNC, 0));
	WANT(has_own_block());
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_SPIN));
	WANT(shim_sleeps());
	OK(cu.cuCtxSetCurrent(primary));
	WANT(has_own_block());

	// A manager's policy beats the choice, for as long as it holds.
	set_mode(0, ADAPTIVE);
	WANT(shim_sleeps());
	set_mode(0, DEFAULT);
	wait_for(0);
	WANT(has_own_block());

	OK(cu.cuDevicePrimaryCtxReset_v2(0));
	start(0);
	WANT(shim_sleeps());
}

static unsigned primary_flags(void) {
	unsigned flags;
	int active;
	OK(cu.cuDevicePrimaryCtxGetState(0, &flags, &active));
	return flags;
}

// The block that a program reads, and writes back, is not its choice.
SCENARIO(block_written_back) {
	CUcontext own;
	start(0);
	OK(cu.cuDevicePrimaryCtxSetFlags_v2(0, primary_flags() | SYNC_MEMOPS));
	WANT(shim_sleeps());
	unsigned saved = context_flags() & CU_CTX_SCHED_MASK;
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_SPIN));
	OK(cu.cuCtxSetFlags(saved));
	WANT(shim_sleeps());
	OK(cu.cuCtxCreate_v2(&own, saved, 0));
	WANT(shim_sleeps());
}

// A program asks whether the context is active, as PyTorch does, and later chooses block.
SCENARIO(block_after_a_reading) {
	CUcontext own, primary = start(0);
	OK(cu.cuCtxCreate_v2(&own, CU_CTX_SCHED_BLOCKING_SYNC, 0));
	WANT(has_own_block());
	WANT_EQ(map_page()->devices[0].mode, ADAPTIVE); // as the primary context still is
	OK(cu.cuCtxSetCurrent(primary));
	primary_flags();
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_BLOCKING_SYNC));
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_BLOCKING_SYNC | SYNC_MEMOPS));
	start(0);
	WANT(has_own_block());
	WANT((true_flags() & SYNC_MEMOPS));
	WANT_EQ(primary_flags(), 4);
	WANT(map_page()->details[0].traits);
}

// A pause that does not sleep really yields if the program chose that, and only then.
SCENARIO(own_yield) {
	start(0);
	set_mode(0, YIELD); // which a manager's own write follows
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_YIELD));
	set_mode(0, DEFAULT);
	wait_for(100 * US);
	WANT_GT(seen->yields, 0);
	WANT_EQ(real_yields, 0);
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_YIELD));
	OK(cu.cuCtxSetFlags(context_flags() | SYNC_MEMOPS));
	seen->yields = 0;
	wait_for(100 * US);
	WANT(shim_sleeps());
	WANT_GT(real_yields, 0);
	WANT_EQ(real_yields, seen->yields - clock_state.sleeps);
}

// Where the driver cannot be redirected, the default leaves the flags to the program.
SCENARIO(default_without_pause) {
	start(0);
	WANT_EQ(true_flags(), 0);
	WANT_EQ(seen->flag_writes, 0);
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_SPIN));
	WANT_EQ(true_flags(), CU_CTX_SCHED_SPIN);
}

// Prints the flags that the driver has after the program has asked for block.
SCENARIO(asks_for_block) {
	start(0);
	OK(cu.cuCtxSetFlags(CU_CTX_SCHED_BLOCKING_SYNC));
	printf("%u\n", true_flags());
}
