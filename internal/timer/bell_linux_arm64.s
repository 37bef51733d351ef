#include "go_asm.h"
#include "textflag.h"

#define SYS_timerfd_settime 86

// ring follows the C convention, and changes only registers that the caller saves.
TEXT ring<>(SB), NOSPLIT|NOFRAME, $0
	ADD  $fdBell_now, R0, R2
	MOVD fdBell_fd(R0), R0
	MOVD ZR, R1
	MOVD ZR, R3
	MOVD $SYS_timerfd_settime, R8
	SVC
	RET

TEXT ·ringAddress(SB), NOSPLIT, $0-8
	MOVD $ring<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
