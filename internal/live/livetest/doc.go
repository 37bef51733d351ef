// Package livetest is what the tests of the packages below live share: processes that look like
// CUDA jobs, and a clock that moves only when a test moves it.
package livetest
