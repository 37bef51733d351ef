package schedule

import (
	"math"
	"time"
)

// Size is a measure with which the work's length grows, such as a count of tokens.
type Size float64

const (
	// maxSize keeps the squares of sizes finite.
	maxSize = 1e100
	// minUncertainty is added to a span's width, so that no one wait outweighs the rest.
	minUncertainty = 10 * time.Microsecond
)

// Valid is false for a size that says nothing: negative, infinite or NaN.
func (s Size) Valid() bool { return s >= 0 && s <= maxSize }

// ExpectSize predicts work of a valid size from the waits that were nearest in
// size, each moved along the line that fits them all. Using near ones only lets it
// follow a relation that is not a line.
func (h *History) ExpectSize(size Size) Window {
	distance := func(index int) float64 { return math.Abs(float64(h.sizes[index] - size)) }

	// An insertion sort keeps the indexes of the nearest waits, the newer first among equals.
	// What falls off the end lands in the extra slot.
	var nearest [samples + 1]int
	for n := range h.len() {
		at, index := min(n, samples), h.ago(n+1)
		for ; at > 0 && distance(nearest[at-1]) > distance(index); at-- {
			nearest[at] = nearest[at-1]
		}
		nearest[at] = index
	}

	var similar [samples]Span
	n, slope := min(h.len(), samples), h.slope()
	for i, index := range nearest[:n] {
		shift := time.Duration(min(max(slope*float64(size-h.sizes[index]), -float64(maxLength)), float64(maxLength)))
		similar[i] = Span{max(h.spans[index].Busy+shift, 0), max(h.spans[index].Done+shift, 0)}
	}
	return windowOf(similar[:n])
}

// slope is the nanoseconds that a unit of size adds: a least-squares fit, in which
// a wait counts for more the more exactly its end is known. It is finite.
func (h *History) slope() float64 {
	// The means and moments are updated wait by wait, since sums of squares would lose their precision for large sizes.
	var weights, meanSize, meanLength, variance, covariance float64
	for i, span := range h.spans[:h.len()] {
		uncertainty := float64(span.Done - span.Busy + minUncertainty)
		weight := 1 / (uncertainty * uncertainty)
		size, length := float64(h.sizes[i]), float64(span.Busy+span.Done)/2
		weights += weight
		share, offset := weight/weights, size-meanSize
		meanSize += share * offset
		meanLength += share * (length - meanLength)
		variance += weight * offset * (size - meanSize)
		covariance += weight * offset * (length - meanLength)
	}
	slope := covariance / variance
	if variance == 0 { // one size so far, so guess that the length is in proportion
		slope = meanLength / meanSize
	}
	if slope > 0 && !math.IsInf(slope, 0) {
		return slope
	}
	return 0
}
