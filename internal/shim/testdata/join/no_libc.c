// A program with a system loader and no C library. Like most, it calls the hook for gprof if there is one.
__attribute__((weak)) void __gmon_start__(void);

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
	if (__gmon_start__) __gmon_start__();
#ifdef __x86_64__
	__asm__("mov $60, %eax; mov $7, %edi; syscall"); // exit(7)
#else
	__asm__("mov x8, 93; mov x0, 7; svc 0");
#endif
}
