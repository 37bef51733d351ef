#include "elf/start.h"

#include "elf/library.h"

// This code runs for every library of every program, and so avoids dl_iterate_phdr. That takes a lock which
// a child of fork would find held for ever, and a program may have its own version that is not ready yet.

// struct found_object is the start of glibc's struct dl_find_object, with room for the rest.
struct found_object {
	uint64_t flags;
	Elf64_Addr start, end;
	const struct link_map *map;
	uint64_t rest[16];
};

// glibc has this from 2.35 on.
__attribute__((weak)) int find_object(const void *address, struct found_object *found) __asm__("_dl_find_object");

#pragma weak _r_debug

// map_at returns the system loader's entry for the library that holds an address, or null. It needs find_object.
static const struct link_map *map_at(const void *address) {
	struct found_object found;
	return find_object(address, &found) == 0 ? found.map : NULL;
}

// is_starting reports whether a return address is one of this library's _init. An older _init makes
// the call from a function among the rest of the code, which lies between it and _fini.
static bool is_starting(const struct link_map *map, Elf64_Addr returns_to) {
	enum { MAX_INIT_SIZE = 64 };
	const struct library library = {.dynamic = map->l_ld};
	Elf64_Addr offset = returns_to - map->l_addr, init = library_value(&library, DT_INIT);
	if (!init || offset < init) return false;
	return offset < init + MAX_INIT_SIZE || offset < library_value(&library, DT_FINI);
}

// starting_map is map_at for an older glibc. It walks the loader's list without a lock, which is safe only up to the
// library that is starting. Either dlopen loads that, and holds the lock that dlclose needs. Or it came with the
// program, as did all before it, and those are never unloaded.
static const struct link_map *starting_map(const void *returns_to) {
	const struct link_map *map = &_r_debug ? _r_debug.r_map : NULL;
	while (map && !is_starting(map, (Elf64_Addr)returns_to)) map = map->l_next;
	return map;
}

static bool is_in_driver(const void *returns_to) {
	const struct link_map *map = find_object ? map_at(returns_to) : starting_map(returns_to);
	if (!map) return false;
	const struct library library = {.dynamic = map->l_ld};
	const char *names = (const char *)library_value(&library, DT_STRTAB);
	// The loader leaves that a mere offset if the dynamic section is read-only, which the driver's is not.
	if ((Elf64_Addr)names <= map->l_addr || (find_object && map_at(names) != map)) return false;
	return is_same_text(names + library_value(&library, DT_SONAME), DRIVER_NAME);
}

// The _init of nearly every library and program calls this function if anybody defines it. It was meant for gprof.
//
// It looks at its caller alone, and does nothing for any but the driver. Other callers may run before the
// C library has started, and a dlopen from one of those would start that without an environment.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
EXPORT void __gmon_start__(void) {
	if (is_in_driver(__builtin_return_address(0))) on_driver_start();
}
