package flags_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/cudactx/cudactx/flags"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// randomPolicy writes untidy policy text, and works out its meaning separately.
func randomPolicy(r *rand.Rand) (text, modes string) {
	anyMode := func() string { return flags.Mode(r.IntN(int(flags.Adaptive) + 1)).String() }
	fallback := pick(r, "-", anyMode())
	want := slices.Repeat([]string{fallback}, len(machine))
	var rules []string
	for range r.IntN(5) {
		mode := anyMode()
		var terms []string
		for range 1 + r.IntN(3) {
			d := pick(r, machine...)
			want[d.Ordinal] = mode
			terms = append(terms, pick(r, fmt.Sprint(d.Ordinal), fmt.Sprint("cuda:", d.Ordinal),
				fmt.Sprintf("%d-%[1]d", d.Ordinal), d.UUID, d.UUID[:8], d.UUID[len("GPU-"):], fmt.Sprint("/gpu:", d.Ordinal)))
		}
		rules = append(rules, strings.Join(terms, pick(r, ",", " , "))+pick(r, "=", "\t= ")+mode)
	}
	if fallback != "-" {
		rules = slices.Insert(rules, r.IntN(len(rules)+1), fallback)
	}
	for _, rule := range rules {
		text += pick(r, rule, strings.ToUpper(rule)) + pick(r, ",", ";", "\n", "\r\n", " ;, ", " # not 0=spin; auto\n")
	}
	mark := pick(r, "", `"`, "'")
	return pick(r, "", "\uFEFF") + mark + text + mark + pick(r, "", "  # a note"), strings.Join(want, " ")
}

func TestRandomPoliciesMeanWhatTheySay(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text, want := randomPolicy(r)
		if got, err := resolve(text); got != want || err != nil {
			t.Fatalf("%q gives %q, %v; want %q", text, got, err, want)
		}
		checkRoundTrip(t, text)
	}
}

func checkRoundTrip(t *testing.T, text string) {
	t.Helper()
	policy, err := flags.Parse(text)
	if err != nil {
		if strings.ContainsFunc(err.Error(), unicode.IsControl) {
			t.Fatalf("the error for %q has control characters: %q", text, err)
		}
		return
	}
	printed := policy.String()
	again, err := flags.Parse(printed)
	if err != nil || again.String() != printed || len(printed) > len(text) {
		t.Fatalf("%q prints as %q, which reads back as %q, %v", text, printed, again, err)
	}
	before, errBefore := resolve(text)
	after, errAfter := resolve(printed)
	if before != after || (errBefore == nil) != (errAfter == nil) {
		t.Fatalf("%q gives %q, %v but %q gives %q, %v", text, before, errBefore, printed, after, errAfter)
	}
}

// checkCandidates holds Candidates to the devices that Select picks.
func checkCandidates(t *testing.T, selector flags.Selector) {
	t.Helper()
	picked, _ := selector.Select(machine)
	candidates, err := selector.Candidates(machine)
	slices.SortFunc(candidates, func(a, b flags.Device) int { return a.Ordinal - b.Ordinal })
	if !slices.Equal(candidates, picked) || (err != nil) != (len(picked) == 0) {
		t.Fatalf("%q picks %v, but its candidates are %v, %v", selector, picked, candidates, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"block,0=spin", "'0-3,GPU-8f3a=yield;3b:00.0=auto'", "name:*H1[0-9]?*=spin\r\nkeep", "4", "sleep",
		`"block" # note`, "name:[!A]* #1=spin # note", "cuda:all,/gpu:1,uuid:8f3a0000-00,pci:0000:3b:00=auto", "name:H100=spin",
		"sm_90+,SM 8.7 +=spin", "compute_100a,sm_860,9.0=auto",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkRoundTrip(t, text)
		policy, err := flags.Parse(text)
		if err != nil && !errors.As(err, new(*flags.PolicyError)) {
			t.Fatalf("the error for %q is a %T", text, err)
		}
		if warnings := policy.Warnings(machine); strings.ContainsFunc(strings.Join(warnings, ""), unicode.IsControl) {
			t.Fatalf("the warnings for %q have control characters: %q", text, warnings)
		}
		if selector, err := flags.ParseSelector(text); err == nil {
			checkCandidates(t, selector)
			rule := selector.String() + "=spin"
			if policy, err := flags.Parse(rule); err != nil || policy.String() != rule {
				t.Fatalf("selector %q does not survive in a rule: %q, %v", text, policy, err)
			}
		}
	})
}
