package main

import (
	"cmp"
	"strings"
	"testing"
)

func wantNoText(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%q should not be in:\n%s", part, text)
	}
}

func wantAtMost[T cmp.Ordered](t *testing.T, what string, got, limit T) {
	t.Helper()
	if got > limit {
		t.Errorf("%s: got %v, want at most %v", what, got, limit)
	}
}

func wantAbove[T cmp.Ordered](t *testing.T, what string, got, limit T) {
	t.Helper()
	if got <= limit {
		t.Errorf("%s: got %v, want more than %v", what, got, limit)
	}
}
