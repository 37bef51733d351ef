package loader

import "github.com/cudactx/cudactx/cuda/internal/abi"

// FindBelow is Find with the known places moved below root.
func FindBelow(root string) (*abi.Library, []Attempt) { return first(candidates(root)) }
