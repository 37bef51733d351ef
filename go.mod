module github.com/cudactx/cudactx

go 1.25.0

require (
	github.com/ebitengine/purego v0.11.3
	github.com/mattn/go-runewidth v0.0.33
	github.com/spf13/cobra v1.10.2
	github.com/spf13/pflag v1.1.0
	golang.org/x/sys v0.47.0
	golang.org/x/term v0.45.0
)

require (
	github.com/clipperhouse/uax29/v2 v2.2.0 // indirect
	github.com/inconshreveable/mousetrap v1.1.0 // indirect
)
