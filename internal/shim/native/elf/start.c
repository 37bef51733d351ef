#include "elf/start.h"

#include "elf/library.h"

// struct found_object is the start of glibc's struct dl_find_object, with room for the rest.
struct found_object {
	uint64_t flags;
	Elf64_Addr start, end;
	const struct link_map *map;
	uint64_t rest[16];
};

// glibc has this from 2.35 on.
__attribute__((weak)) int find_object(const void *address, struct found_object *found) __asm__("_dl_find_object");

// is_in_driver avoids library_at where it can. That takes a lock which a child of fork would find held
// for ever, and calls dl_iterate_phdr, of which a program may have its own that is not ready yet.
static bool is_in_driver(const void *address) {
	if (!find_object) {
		struct library library = library_at(address);
		return library_is_named(&library, DRIVER_NAME);
	}
	struct found_object caller, names;
	if (find_object(address, &caller) != 0) return false;
	struct library library = {.base = caller.map->l_addr, .dynamic = caller.map->l_ld};
	// Only memory that is known to be the caller's may be read. If that has gaps, each answer covers just one segment.
	if (find_object((void *)library_value(&library, DT_STRTAB), &names) != 0 || names.map != caller.map) return false;
	const Elf64_Phdr segment = {.p_type = PT_LOAD, .p_vaddr = names.start - library.base, .p_memsz = names.end - names.start};
	library.segments = &segment;
	library.segment_count = 1;
	return library_is_named(&library, DRIVER_NAME);
}

// The _init of nearly every library and program calls this function if anybody defines it. It was meant for gprof.
//
// It looks at its caller alone, and does nothing for any but the driver. Other callers may run before the
// C library has started, and a dlopen from one of those would start that without an environment.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
EXPORT void __gmon_start__(void) {
	if (is_in_driver(__builtin_return_address(0))) on_driver_start();
}
