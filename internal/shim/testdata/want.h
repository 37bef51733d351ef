// The assertions of the C tests. One that fails prints what it found, and ends the program.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// WANT is for a condition that compares no two values.
#define WANT(condition) ((condition) ? (void)0 : (printf("%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), exit(1)))

// These compare two numbers or two pointers, and evaluate each once.
#define WANT_EQ(left, right) WANT_RELATION(left, ==, right, #left " == " #right)
#define WANT_NE(left, right) WANT_RELATION(left, !=, right, #left " != " #right)
#define WANT_LT(left, right) WANT_RELATION(left, <, right, #left " < " #right)
#define WANT_LE(left, right) WANT_RELATION(left, <=, right, #left " <= " #right)
#define WANT_GT(left, right) WANT_RELATION(left, >, right, #left " > " #right)
#define WANT_GE(left, right) WANT_RELATION(left, >=, right, #left " >= " #right)

// The commas turn arrays into pointers, and atomic variables into plain values.
#define WANT_RELATION(left, relation, right, text) \
	({ \
		__auto_type want_left = ((void)0, (left)); \
		__auto_type want_right = ((void)0, (right)); \
		if (!(want_left relation want_right)) want_failed(__FILE__, __LINE__, text, AS_NUMBER(want_left), AS_NUMBER(want_right)); \
	})

#define AS_NUMBER(value) _Generic(value, float: (value), double: (value), default: (intptr_t)(value))

static inline void want_failed(const char *file, int line, const char *text, long double left, long double right) {
	printf("%s:%d: not so: %s; the values are %.19Lg and %.19Lg\n", file, line, text, left, right);
	exit(1);
}

#define WANT_TEXT(got, wanted) want_text(__FILE__, __LINE__, got, wanted)

static inline void want_text(const char *file, int line, const char *got, const char *wanted) {
	if (strcmp(got, wanted) == 0) return;
	printf("%s:%d: got \"%s\", want \"%s\"\n", file, line, got, wanted);
	exit(1);
}
