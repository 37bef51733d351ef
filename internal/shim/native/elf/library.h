// The libraries that are loaded, read from their own tables. dlsym cannot be trusted for this, since
// GPU-sharing layers replace it with one that hands out their own hooks. The first stage shares this
// code, so it allocates nothing, and needs nothing of the C library but dl_iterate_phdr.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))

// struct library is a loaded library or program. One that was not found is all zero, and has no name, symbols or segments.
struct library {
	const char *path; // as the system loader opened it
	Elf64_Addr base;  // what its addresses count from
	const Elf64_Phdr *segments;
	size_t segment_count;
	const Elf64_Dyn *dynamic;
};

// library_visit calls visit for each library in the order of loading, until that returns true. Meanwhile
// it holds the system loader's lock on the list, so none is unloaded. Without a C library, it visits none.
void library_visit(bool (*visit)(const struct library *library, void *data), void *data);

// library_at returns the library that holds an address. It reads no other library's tables.
struct library library_at(const void *address);

// library_named returns the first library whose soname is the given one.
struct library library_named(const char *soname);
bool library_is_named(const struct library *library, const char *soname);

// library_segment returns the segment of a type, such as PT_LOAD, that holds an address, or null.
const Elf64_Phdr *library_segment(const struct library *library, Elf64_Word type, Elf64_Addr address);

// library_value returns the value of an entry of the dynamic section, and library_table what one points to.
// They return 0 if there is no such entry.
Elf64_Xword library_value(const struct library *library, Elf64_Sxword tag);
void *library_table(const struct library *library, Elf64_Sxword tag);

size_t library_symbol_count(const struct library *library);

// These two return a function that the library itself defines, or null.
Elf64_Sym *library_symbol(const struct library *library, const char *name);
void *library_function(const struct library *library, const char *name);

// is_same_text stands in for strcmp, which the first stage cannot count on.
bool is_same_text(const char *one, const char *other);
