package flags

import (
	"maps"
	"slices"
	"strconv"
)

// otherWords are what people write when they do not know the modes' names. They
// are only suggested, since each could mean more than one mode. Someone who turns
// the setting on wants to save CPU, so 1 is block, although the driver's flag 1
// is spin.
var otherWords = map[string]Mode{
	"1": Block, "on": Block, "yes": Block, "true": Block, "enable": Block, "enabled": Block, "sync": Block,
	"sleep": Block, "sleeping": Block, "wait": Block, "idle": Block, "passive": Block, "interrupt": Block,
	"0": Keep, "off": Keep, "no": Keep, "false": Keep, "disable": Keep, "disabled": Keep, "none": Keep, "default": Keep,
	"busy": Spin, "busywait": Spin, "poll": Spin, "polling": Spin, "active": Spin,
	"hybrid": Adaptive, "dynamic": Adaptive,
}

// suggestMode returns the mode that a word which is none was probably meant as.
func suggestMode(word string) (Mode, bool) {
	name := bareModeName(word)
	if mode, ok := otherWords[name]; ok {
		return mode, true
	}
	if mode, ok := modeOfFlagValue(word); ok {
		return mode, true
	}
	const shortest = 5 // nearly every short word is within two edits of another
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(otherWords)), func(w string) bool { return len(w) < shortest })
	guess, ok := closest(name, slices.Concat(modeNames[:], others))
	if mode, isMode := lookUpMode(guess); isMode {
		return mode, true
	}
	return otherWords[guess], ok
}

// modeOfFlagValue recognises someone writing the driver's flag value.
func modeOfFlagValue(word string) (Mode, bool) {
	value, err := strconv.ParseUint(word, 0, 32)
	mode := Bits(value).Mode()
	return mode, err == nil && Bits(0).WithMode(mode) == Bits(value)
}

// didYouMean asks about a mode, and warns if it would leave the core hot.
func didYouMean(mode Mode) string {
	question := "did you mean " + strconv.Quote(mode.String()) + "?"
	if mode != Block && mode != Adaptive {
		question += ` To save CPU, write "block" or "adaptive"`
	}
	return question
}

// closest returns the known word that word is most likely a typo of.
func closest(word string, known []string) (string, bool) {
	const maxEdits = 2
	best, fewest := "", maxEdits+1
	for _, candidate := range known {
		if len(word) <= maxEdits || len(word) > len(candidate)+maxEdits {
			continue
		}
		if edits := editDistance(word, candidate); edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best, best != ""
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
