package testbed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// This file holds the assertions. Each prints the values when it fails.

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must ends the test on an error: value := Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// WantError fails the test unless err is each of wants.
func WantError(t testing.TB, err error, wants ...error) {
	t.Helper()
	for _, want := range wants {
		if !errors.Is(err, want) {
			t.Errorf("got error %v\nwant %v", err, want)
		}
	}
}

// WantOtherError fails the test if err is unwanted.
func WantOtherError(t testing.TB, err, unwanted error) {
	t.Helper()
	if errors.Is(err, unwanted) {
		t.Errorf("got error %v, want one that is not %v", err, unwanted)
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// WantText fails the test unless text has each of the parts.
func WantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// ErrorOf drops a call's value.
func ErrorOf[T any](_ T, err error) error { return err }

// NotEqual fails the test if got is unwanted.
func NotEqual[T comparable](t testing.TB, what string, got, unwanted T) {
	t.Helper()
	if got == unwanted {
		t.Errorf("%s: got %+v, want anything else", what, got)
	}
}

// AtLeast fails the test unless got >= limit.
func AtLeast[T cmp.Ordered](t testing.TB, what string, got, limit T) {
	t.Helper()
	wantOrder(t, got >= limit, what, got, "at least", limit)
}

// AtMost fails the test unless got <= limit.
func AtMost[T cmp.Ordered](t testing.TB, what string, got, limit T) {
	t.Helper()
	wantOrder(t, got <= limit, what, got, "at most", limit)
}

// Above fails the test unless got > limit.
func Above[T cmp.Ordered](t testing.TB, what string, got, limit T) {
	t.Helper()
	wantOrder(t, got > limit, what, got, "more than", limit)
}

// Below fails the test unless got < limit.
func Below[T cmp.Ordered](t testing.TB, what string, got, limit T) {
	t.Helper()
	wantOrder(t, got < limit, what, got, "less than", limit)
}

// Between fails the test unless low <= got <= high.
func Between[T cmp.Ordered](t testing.TB, what string, got, low, high T) {
	t.Helper()
	wantOrder(t, low <= got && got <= high, what, got, fmt.Sprintf("from %v to", low), high)
}

// wantOrder takes the comparison's result, so that a NaN fails every one of them.
func wantOrder[T cmp.Ordered](t testing.TB, holds bool, what string, got T, relation string, limit T) {
	t.Helper()
	if !holds {
		t.Errorf("%s: got %v, want %s %v", what, got, relation, limit)
	}
}

// EqualSlices fails the test unless got and want have the same elements in the same order.
func EqualSlices[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// WantNoText fails the test if text has any of the parts.
func WantNoText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

// WantTextIf is WantText if wanted is true, and else WantNoText.
func WantTextIf(t testing.TB, wanted bool, text string, parts ...string) {
	t.Helper()
	if wanted {
		WantText(t, text, parts...)
	} else {
		WantNoText(t, text, parts...)
	}
}

// WantFailure fails the test if err is nil.
func WantFailure(t testing.TB, what string, err error) {
	t.Helper()
	WantFailureIf(t, true, what, err)
}

// WantFailureIf fails the test unless there is an error exactly if one is wanted.
func WantFailureIf(t testing.TB, wanted bool, what string, err error) {
	t.Helper()
	switch {
	case wanted && err == nil:
		t.Errorf("%s: got no error, want one", what)
	case !wanted && err != nil:
		t.Errorf("%s: got error %v, want none", what, err)
	}
}
