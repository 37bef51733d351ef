package flags_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/flags"
)

func candidates(t *testing.T, text string, devices []flags.Device) (ordinals []int, err error) {
	t.Helper()
	selector, err := flags.ParseSelector(text)
	if err != nil {
		t.Fatal(err)
	}
	picked, err := selector.Candidates(devices)
	for _, d := range picked {
		ordinals = append(ordinals, d.Ordinal)
	}
	return ordinals, err
}

func TestCandidatesComeInTheOrderWritten(t *testing.T) {
	for text, want := range map[string][]int{
		"3,1,3":                   {3, 1},
		"2,sm_87+,all":            {2, 0, 4, 1, 3},
		"sm_120,name:*A100*,0-99": {2, 3, 0, 1, 4},
	} {
		if got, err := candidates(t, text, machine); !slices.Equal(got, want) || err != nil {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestNoCandidateIsAnErrorThatListsTheCapabilities(t *testing.T) {
	_, err := candidates(t, "sm_100+,name:*B200*", machine)
	if !errors.As(err, new(*flags.PolicyError)) || !strings.Contains(err.Error(), `"0000:3B:00.0", sm_61`) {
		t.Errorf("got %v", err)
	}
}

func TestCapabilitiesCompareAsNumbers(t *testing.T) {
	capabilities := [][2]int{{3, 0}, {7, 5}, {8, 9}, {9, 0}, {10, 0}, {10, 3}, {12, 0}, {12, 1}} // rising
	devices := []flags.Device{{Ordinal: -1}}                                                     // its capability is not known
	var ordinals []int
	for i, c := range capabilities {
		devices = append(devices, flags.Device{Ordinal: i, ComputeMajor: c[0], ComputeMinor: c[1]})
		ordinals = append(ordinals, i)
	}
	for i, c := range capabilities {
		for form, want := range map[string][]int{"sm_%d%d": {i}, "sm_%d.%d": {i}, "sm_%d%d+": ordinals[i:]} {
			text := fmt.Sprintf(form, c[0], c[1])
			if got, err := candidates(t, text, devices); !slices.Equal(got, want) || err != nil {
				t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
			}
		}
	}
}
