package loader

import "github.com/cudactx/cudactx/cuda/internal/abi"

// FindBelow is Find with the known places moved below root.
func FindBelow(root string) (*abi.Library, []Attempt) { return find(root, "") }

// InspectBelow is Inspect with the machine's files moved below root.
var InspectBelow = inspect
