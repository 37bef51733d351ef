package flags

import (
	"strconv"
	"strings"
)

var (
	// capabilityForm has three parts: the number, nvcc's letter for a variant of the
	// architecture, and a plus sign.
	capabilityForm = form(`^(?:sm|compute)[ _-]?([1-9]\d{0,3}|[1-9]\d?\.\d)([af]?) ?(\+?)$`)
	// bareCapabilityForm is only suggested, since a number is an ordinal everywhere else.
	bareCapabilityForm = form(`^([1-9]\d?)\.(\d) ?(\+?)$`)
)

// A capability counts in tenths here, as in nvcc: 9.0 is 90, and 12.1 is 121. A number outside
// these bounds is a mistake that would silently match every device or none. The oldest driver that
// cudactx loads supports nothing before 3.0, so sm_12 is meant as 12.0. The macro __CUDA_ARCH__
// counts in hundredths from 300 on, so sm_860 is meant as 8.6.
const minCapability, maxCapability = 30, 299

// capabilityTerm matches the devices of one compute capability, or with orLater the later ones too.
func capabilityTerm(text, number, variant string, orLater bool) (term, error) {
	wanted, _ := strconv.Atoi(strings.Replace(number, ".", "", 1)) // the form admits only a few digits
	if wanted < minCapability || wanted > maxCapability {
		return term{}, impossibleCapability(text, wanted, orLater)
	}
	// Code for sm_90a runs on 9.0 alone, so that has one meaning. Which GPUs make up the
	// family of sm_100f is NVIDIA's to say, release by release.
	if variant == "f" || (variant == "a" && orLater) {
		return term{}, errorf("selector %s is ambiguous; write \"sm_%d\" for that compute capability, or \"sm_%[2]d+\" for that or later",
			quote(text), wanted)
	}
	return term{byPattern, text, func(d Device) bool {
		actual := 10*d.ComputeMajor + d.ComputeMinor
		return actual == wanted || (orLater && actual > wanted)
	}}, nil
}

func impossibleCapability(text string, written int, orLater bool) error {
	guess := written * 10
	if written > maxCapability && written%10 == 0 {
		guess = written / 10
	}
	if guess < minCapability || guess > maxCapability {
		return errorf("selector %s is no compute capability; 8.6 is written sm_86, and 12.0 sm_120", quote(text))
	}
	plus := ""
	if orLater {
		plus = "+"
	}
	return errorf("selector %s is no compute capability: did you mean \"sm_%d%s\"?", quote(text), guess, plus)
}
