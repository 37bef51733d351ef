package cudatest

import "syscall"

func currentThreadID() threadID { return threadID(syscall.Gettid()) }
