#include "elf/patch.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// A slot is where the system loader puts a symbol's address: for calls, for code that takes the address, or in data.
#ifdef __aarch64__
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT, DATA_SLOT = R_AARCH64_ABS64 };
#else
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT, DATA_SLOT = R_X86_64_64 };
#endif

// relocation_tables are the tags of the two tables that list slots, each with that of its size.
static const struct {
	Elf64_Sxword table, size;
} relocation_tables[] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
enum { RELOCATION_TABLES = sizeof relocation_tables / sizeof *relocation_tables };

static Elf64_Addr page_of(Elf64_Addr address) { return address & -(Elf64_Addr)getpagesize(); }

// protection_at returns what the system loader has left for an address, or PROT_NONE outside the library.
// After binding, it protects the whole pages of the segment PT_GNU_RELRO.
static int protection_at(const struct library *library, Elf64_Addr address) {
	const Elf64_Phdr *segment = library_segment(library, PT_LOAD, address), *bound = library_segment(library, PT_GNU_RELRO, address);
	if (!segment) return PROT_NONE;
	if (bound && address < page_of(library->base + bound->p_vaddr + bound->p_memsz)) return PROT_READ;
	return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

// is_before_code says whether the pages up to an address hold only tables. A linker that puts the
// tables into the executable segment puts them first, with the relocations last and then _init.
static bool is_before_code(const struct library *library, Elf64_Addr address) {
	Elf64_Addr pages_end = page_of(address) + (Elf64_Addr)getpagesize(), tables_end = 0;
	for (size_t t = 0; t < RELOCATION_TABLES; t++) {
		Elf64_Addr end = (Elf64_Addr)library_table(library, relocation_tables[t].table) + library_value(library, relocation_tables[t].size);
		if (end > tables_end) tables_end = end;
	}
	return pages_end <= tables_end && pages_end <= (Elf64_Addr)library_table(library, DT_INIT);
}

bool patch_symbols(const struct library *library, struct replacements replacements) {
	Elf64_Addr table = (Elf64_Addr)library_table(library, DT_SYMTAB), end = table + library_symbol_count(library) * sizeof(Elf64_Sym);
	int protection = protection_at(library, table);
	// systemd's MemoryDenyWriteExecute and SELinux refuse a page that is, or has been, writable and then executable.
	if (is_before_code(library, end - 1)) protection &= ~PROT_EXEC;
	void *pages = (void *)page_of(table);
	size_t length = end - page_of(table);
	bool read_only = !(protection & PROT_WRITE);
	if (read_only && mprotect(pages, length, protection | PROT_WRITE) != 0) return false;
	for (size_t i = 0; i < replacements.count; i++) {
		Elf64_Sym *symbol = library_symbol(library, replacements.list[i].name);
		// Release order lets a thread that finds the wrapper also see all that the wrapper needs.
		if (symbol) __atomic_store_n(&symbol->st_value, (Elf64_Addr)replacements.list[i].wrapper - library->base, __ATOMIC_RELEASE);
	}
	if (read_only) mprotect(pages, length, protection);
	return true;
}

// write_slot leaves a slot alone if it no longer holds what was read from it: a program may write to its own data at any time.
static bool write_slot(const struct library *library, void **slot, void *old, void *value) {
	int protection = protection_at(library, (Elf64_Addr)slot);
	void *page = (void *)page_of((Elf64_Addr)slot);
	bool read_only = !(protection & PROT_WRITE);
	if (read_only && mprotect(page, 1, protection | PROT_WRITE) != 0) return false;
	bool written = __atomic_compare_exchange_n(slot, &old, value, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	if (read_only) mprotect(page, 1, protection);
	return written;
}

// chooser returns the new value for the slot of a symbol, or null to leave it.
typedef void *chooser(const char *name, void *value, const void *data);

// rewrite_slots returns whether it has written any. It reads only slots whose symbol starts with the prefix,
// since large libraries have hundreds of thousands of others.
static bool rewrite_slots(const struct library *library, const char *prefix, chooser *choose, const void *data) {
	const Elf64_Sym *symbols = library_table(library, DT_SYMTAB);
	const char *names = library_table(library, DT_STRTAB);
	bool written = false;
	for (size_t t = 0; symbols && names && t < RELOCATION_TABLES; t++) {
		const Elf64_Rela *relocations = library_table(library, relocation_tables[t].table);
		size_t count = relocations ? library_value(library, relocation_tables[t].size) / sizeof *relocations : 0;
		for (size_t i = 0; i < count; i++) {
			Elf64_Xword type = ELF64_R_TYPE(relocations[i].r_info);
			if (type != CALL_SLOT && type != ADDRESS_SLOT && type != DATA_SLOT) continue;
			const char *name = names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
			Elf64_Addr address = library->base + relocations[i].r_offset;
			if (strncmp(name, prefix, strlen(prefix)) != 0 || address % sizeof(void *) != 0) continue;
			void **slot = (void **)address, *old = __atomic_load_n(slot, __ATOMIC_RELAXED), *value = choose(name, old, data);
			if (value) written |= write_slot(library, slot, old, value);
		}
	}
	return written;
}

// wrapper_for goes by the slot's value as well as its name, since the name may be bound to another
// preloaded library's hook. That hook must stay in front.
static void *wrapper_for(const char *name, void *value, const void *data) {
	const struct replacements *replacements = data;
	for (size_t i = 0; i < replacements->count; i++) {
		const struct replacement *replacement = &replacements->list[i];
		if (value == replacement->original && strcmp(name, replacement->name) == 0) return replacement->wrapper;
	}
	return NULL;
}

struct rebinding {
	const struct library *owner; // of the originals
	struct replacements replacements;
};

static bool rebind(const struct library *library, void *data) {
	const struct rebinding *rebinding = data;
	if (library->dynamic != rebinding->owner->dynamic) rewrite_slots(library, "cu", wrapper_for, &rebinding->replacements);
	return false;
}

void patch_bindings(const struct library *library, struct replacements replacements) {
	// To protect a page again would crash another thread that is still binding its library. dladdr waits
	// for any such loading to end, and one that starts later binds to the wrappers, and so is not touched.
	Dl_info unused;
	dladdr(library->dynamic, &unused);
	struct rebinding rebinding = {library, replacements};
	library_visit(rebind, &rebinding);
}

static void *replacement_by_name(const char *name, __attribute__((unused)) void *value, const void *data) {
	const struct replacement *replacement = data;
	return strcmp(name, replacement->name) == 0 ? replacement->wrapper : NULL;
}

bool patch_import(const struct library *library, const char *name, void *replacement) {
	return rewrite_slots(library, name, replacement_by_name, &(struct replacement){.name = name, .wrapper = replacement});
}
