// Package pstext checks what "cudactx ps --prometheus" prints with Prometheus's own parser and linter.
package pstext
