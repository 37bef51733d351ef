#include "elf/library.h"

#pragma weak dl_iterate_phdr

struct visitor {
	bool (*visit)(const struct library *library, void *data);
	void *data;
};

static int visit_one(struct dl_phdr_info *info, __attribute__((unused)) size_t size, void *data) {
	const struct visitor *visitor = data;
	struct library library = {info->dlpi_name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum, NULL};
	for (size_t i = 0; i < library.segment_count; i++) {
		if (library.segments[i].p_type == PT_DYNAMIC) library.dynamic = (const Elf64_Dyn *)(library.base + library.segments[i].p_vaddr);
	}
	return visitor->visit(&library, visitor->data);
}

void library_visit(bool (*visit)(const struct library *library, void *data), void *data) {
	struct visitor visitor = {visit, data};
	if (dl_iterate_phdr) dl_iterate_phdr(visit_one, &visitor);
}

// struct search is for an address or for a soname.
struct search {
	const void *wanted;
	struct library found;
};

static bool match_address(const struct library *library, void *data) {
	struct search *search = data;
	if (!library_segment(library, PT_LOAD, (Elf64_Addr)search->wanted)) return false;
	search->found = *library;
	return true;
}

static bool match_name(const struct library *library, void *data) {
	struct search *search = data;
	if (!library_is_named(library, search->wanted)) return false;
	search->found = *library;
	return true;
}

struct library library_at(const void *address) {
	struct search search = {.wanted = address};
	library_visit(match_address, &search);
	return search.found;
}

struct library library_named(const char *soname) {
	struct search search = {.wanted = soname};
	library_visit(match_name, &search);
	return search.found;
}

bool is_same_text(const char *one, const char *other) {
	while (*one && *one == *other) one++, other++;
	return *one == *other;
}

bool library_is_named(const struct library *library, const char *soname) {
	const char *names = library_table(library, DT_STRTAB);
	return names && is_same_text(names + library_value(library, DT_SONAME), soname);
}

const Elf64_Phdr *library_segment(const struct library *library, Elf64_Word type, Elf64_Addr address) {
	for (size_t i = 0; i < library->segment_count; i++) {
		const Elf64_Phdr *segment = &library->segments[i];
		if (segment->p_type == type && address - (library->base + segment->p_vaddr) < segment->p_memsz) return segment;
	}
	return NULL;
}

Elf64_Xword library_value(const struct library *library, Elf64_Sxword tag) {
	for (const Elf64_Dyn *entry = library->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == tag) return entry->d_un.d_val;
	}
	return 0;
}

// The system loader has added the base to some entries already, and to none if the dynamic section is read-only.
void *library_table(const struct library *library, Elf64_Sxword tag) {
	Elf64_Addr address = library_value(library, tag);
	if (!address) return NULL;
	return (void *)(library_segment(library, PT_LOAD, address) ? address : library->base + address);
}

// The count comes from either kind of hash table, since nothing else gives it.
size_t library_symbol_count(const struct library *library) {
	const Elf64_Word *hash = library_table(library, DT_HASH), *gnu_hash = library_table(library, DT_GNU_HASH);
	if (hash) return hash[1];
	if (!gnu_hash) return 0;
	Elf64_Word bucket_count = gnu_hash[0], first_symbol = gnu_hash[1], filter_words = 2 * gnu_hash[2], last = 0;
	const Elf64_Word *buckets = gnu_hash + 4 + filter_words, *chains = buckets + bucket_count;
	for (Elf64_Word i = 0; i < bucket_count; i++) last = buckets[i] > last ? buckets[i] : last;
	while (last >= first_symbol && !(chains[last - first_symbol] & 1)) last++; // the lowest bit ends a chain
	return last + 1;
}

Elf64_Sym *library_symbol(const struct library *library, const char *name) {
	Elf64_Sym *symbols = library_table(library, DT_SYMTAB);
	const char *names = library_table(library, DT_STRTAB);
	for (size_t i = 0, count = symbols && names ? library_symbol_count(library) : 0; i < count; i++) {
		bool defined = symbols[i].st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC;
		if (defined && is_same_text(names + symbols[i].st_name, name)) return &symbols[i];
	}
	return NULL;
}

void *library_function(const struct library *library, const char *name) {
	const Elf64_Sym *symbol = library_symbol(library, name);
	return symbol ? (void *)(library->base + symbol->st_value) : NULL;
}
