package launch

import "github.com/cudactx/cudactx/internal/shim"

const MaxSlurmLine = maxSlurmLine

func Between(from, to shim.Environment) Change { return Change{from, to} }
