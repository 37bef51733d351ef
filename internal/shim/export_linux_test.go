//go:build (amd64 || arm64) && !android && !cudactx_nodriver

package shim

// Library is the built one, which CI replaces with a sanitized or an emulated one.
var Library = &library

// Store writes a copy with the given content into the first of the caches that will do.
func Store(content []byte, caches []string) (string, error) {
	return shimCopy{content, "/driver"}.storeInFirst(caches...)
}
