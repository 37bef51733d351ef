package control

import (
	"encoding/hex"
	"strings"
)

// UUID is a device's, as the driver gives it.
type UUID [16]byte

// ParseUUID reads the form in flags.Device.
func ParseUUID(text string) (id UUID, ok bool) {
	_, digits, _ := strings.Cut(text, "-")
	raw, err := hex.DecodeString(strings.ReplaceAll(digits, "-", ""))
	if err != nil || len(raw) != len(id) {
		return id, false
	}
	return UUID(raw), true
}
