package flags

import (
	"fmt"
	"slices"
	"strings"
)

// Warnings describes each name: pattern that matches no device although a looser
// one would, and suggests that one. Names are matched whole, so name:H100 misses
// "NVIDIA H100". A pattern for a kind of GPU that is not here gets no warning,
// since one policy may serve many machines.
func (p Policy) Warnings(devices []Device) []string {
	var warnings []string
	seen := map[string]bool{}
	for _, r := range p.rules {
		for _, t := range r.selector.terms {
			glob, isName := strings.CutPrefix(t.text, "name:")
			if !isName || seen[glob] || slices.ContainsFunc(devices, t.matches) {
				continue
			}
			seen[glob] = true
			cause := "names are matched whole"
			if asGlob := regexpToGlob.Replace(glob); asGlob != glob {
				cause, glob = "a pattern is a glob and not a regular expression", asGlob
			}
			if looser, d, ok := looserMatch(glob, devices); ok {
				warnings = append(warnings, fmt.Sprintf("selector %s matches no device, because %s; %s would match %q",
					quote(t.text), cause, quote(looser.text), d.Name))
			}
		}
	}
	return warnings
}

// regexpToGlob rewrites the parts of a regular expression that people use on names. No
// GPU's name has any of them, so a glob that does was meant as one.
var regexpToGlob = strings.NewReplacer("[^", "[^", ".*?", "*", ".*", "*", ".+", "*", `\s+`, "", `\s*`, "", `\s`, "",
	`\d+`, "[0-9]*", `\d`, "[0-9]", "(?i)", "", ".", "?", "^", "", "$", "")

// looserMatch allows text around the glob, and failing that between its words too.
func looserMatch(glob string, devices []Device) (term, Device, bool) {
	if strings.HasPrefix(glob, "[!") || strings.HasPrefix(glob, "[^") {
		return term{}, Device{}, false // it is meant to exclude names by their start
	}
	words := strings.FieldsFunc(glob, func(r rune) bool { return strings.ContainsRune(" -_*", r) })
	for _, middle := range []string{strings.Trim(glob, "*"), strings.Join(words, "*")} {
		looser, err := nameTerm("*" + middle + "*")
		if err != nil || middle == "" {
			continue
		}
		if i := slices.IndexFunc(devices, looser.matches); i >= 0 {
			return looser, devices[i], true
		}
	}
	return term{}, Device{}, false
}
