// Changes to the tables of libraries that are loaded. Only this process's memory changes, never a file.
#pragma once

#include "elf/library.h"

// struct replacement says that callers of a library's function are to get another.
struct replacement {
	const char *name;
	void *original, *wrapper;
};

struct replacements {
	const struct replacement *list;
	size_t count;
};

// patch_symbols makes every later look-up in the library give the wrappers. It passes over a function
// that the library lacks. If the symbol table cannot be written, it changes nothing and returns false.
bool patch_symbols(const struct library *library, struct replacements replacements);

// patch_bindings gives the wrappers to every other library that the system loader has bound to the
// originals already. It comes after patch_symbols. Addresses that a library has looked up itself stay as they are.
void patch_bindings(const struct library *library, struct replacements replacements);

// patch_import makes the library, and nobody else, call a replacement for a function
// that it imports. It returns false if there is no such import, or it cannot be written.
bool patch_import(const struct library *library, const char *name, void *replacement);
