#include "table.h"

// A key is in one entry of its bucket, which fills a cache line.
enum { BUCKET_SIZE = 8 };

static size_t bucket_of(size_t count, table_key key) { return mix(0, key) & (count - BUCKET_SIZE); }

int table_find(const _Atomic table_key *keys, size_t count, table_key key) {
	size_t first = bucket_of(count, key);
	for (size_t i = first; i < first + BUCKET_SIZE; i++) {
		if (LOAD(keys[i]) == key) return (int)i;
	}
	return -1;
}

int table_add(_Atomic table_key *keys, size_t count, table_key key) {
	static _Atomic uint64_t additions;
	size_t first = bucket_of(count, key);
	size_t entry = first + (mix(++additions, key) / count % BUCKET_SIZE); // at random, which needs no bookkeeping
	for (size_t i = first; i < first + BUCKET_SIZE; i++) {
		if (LOAD(keys[i]) == 0) entry = i;
	}
	STORE(keys[entry], key);
	return (int)entry;
}

void table_remove(_Atomic table_key *keys, size_t count, table_key key) {
	int index = table_find(keys, count, key);
	if (index >= 0) STORE(keys[index], 0);
}
