// A fixed table from keys to indexes, which forgets old keys to make room for new
// ones. Nobody tells the shim when a handle or a kind of work goes out of use.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// table_key is never 0, which is an empty entry.
typedef uint64_t table_key;

// table_find returns the key's index among count keys, or -1. count is a power of two.
int table_find(const _Atomic table_key *keys, size_t count, table_key key);

// table_add returns the index that it gives a key that was not found. It takes no lock:
// two threads may pick the same entry, and then one key is forgotten early.
int table_add(_Atomic table_key *keys, size_t count, table_key key);

void table_remove(_Atomic table_key *keys, size_t count, table_key key);

// mix adds a value to a hash, in which order matters. The result is never 0.
static inline uint64_t mix(uint64_t hash, uint64_t value) {
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	hash = (hash * golden_ratio + value) * golden_ratio;
	return (hash ^ hash >> 32) | 1;
}

// For hints, of which a lost update costs only punctuality.
#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)
