//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cudactx/cudactx/internal/shim/counters"
)

// These are STATES and MAX_STATE_TEXT in state.h.
const reportedStates, maxStateText = 6, 256

// statesImage has the layout of struct states in state.h, after its magic.
type statesImage struct {
	limits counters.Thresholds
	texts  [reportedStates][maxStateText]byte
}

// writeStates gives a copy of the library the thresholds and sentences for its report.
func writeStates(library []byte) error {
	image := statesImage{limits: counters.Limits}
	for i, state := range counters.States[:reportedStates] {
		text := fmt.Sprintf("%s: %s", state, state.Sentence())
		if copy(image.texts[i][:], text) == maxStateText {
			return fmt.Errorf("the shim has no room for the sentence of %s", state)
		}
	}
	_, place, found := bytes.Cut(library, []byte("cudactx/states:\x00"))
	if !found {
		return errors.New("the shim has no place for its states")
	}
	_, err := binary.Encode(place, binary.LittleEndian, &image)
	return err
}
