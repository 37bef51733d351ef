//go:build cudactx_nodriver || !((linux && !android && (amd64 || arm64)) || (windows && amd64))

package loader

import (
	"fmt"
	"runtime"

	"github.com/cudactx/cudactx/cuda/internal/abi"
)

type handle uintptr

func candidates(string) []string { return []string{"libcuda"} }

func open(string) (handle, error) {
	return 0, fmt.Errorf("%w: this build for %s/%s loads no driver; that needs linux/amd64, linux/arm64 "+
		"or windows/amd64, without the cudactx_nodriver tag", errAbsent, runtime.GOOS, runtime.GOARCH)
}

func (handle) close()                    {}
func (handle) lookUp(string) abi.Func    { return abi.Func{} }
func (handle) lookUpOwn(string) abi.Func { return abi.Func{} }
func (handle) openedAs() string          { return "" }
func (handle) path() string              { return "" }

func isLoaded(string) bool        { return false }
func privileged() bool            { return false }
func inspect(string, string) Host { return Host{} }
