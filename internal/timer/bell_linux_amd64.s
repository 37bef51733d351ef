#include "go_asm.h"
#include "textflag.h"

#define SYS_timerfd_settime 286

// ring follows the C convention, and changes only registers that the caller saves.
TEXT ring<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ fdBell_now(DI), DX
	MOVQ fdBell_fd(DI), DI
	XORL SI, SI
	XORL R10, R10
	MOVL $SYS_timerfd_settime, AX
	SYSCALL
	RET

TEXT ·ringAddress(SB), NOSPLIT, $0-8
	LEAQ ring<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
