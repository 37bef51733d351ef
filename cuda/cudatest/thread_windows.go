package cudatest

import "golang.org/x/sys/windows"

func currentThreadID() threadID { return threadID(windows.GetCurrentThreadId()) }
