package bench

import "testing"

// worstCases are loops of testdata/worst.cu, which describes their settings.
var worstCases = []string{
	// The program's own flag, with more threads than cores.
	"kernels,us=100,threads=4,cores=1,flag=2", "kernels,us=1000,threads=4,cores=1,flag=2", "kernels,us=50,spread=400,threads=6,cores=2,flag=4",
	"kernels,us=100,threads=4,cores=1", "kernels,us=1000,threads=8,cores=2,flag=1",
	// Several threads whose kernels leave room on the GPU.
	"kernels,us=30,threads=4,grid=128", "kernels,us=100,threads=3,grid=128", "kernels,us=500,threads=4,grid=128",
	// Lengths that nothing predicts.
	"kernels,us=50,spread=400", "kernels,us=500,spread=2500", "kernels,us=2000,spread=8000", "kernels,us=400,early=10",
	// Launches that wait.
	"queue,us=1000,long=10,empty=3000", "queue,us=4000,long=1,empty=2000,nowait=1", "queue,us=100,long=100,nowait=1", "arguments,us=30", "module,us=2000",
	// Copies and frees, alone and behind a kernel.
	"copy,us=1000,kib=68", "copy,us=2000,kib=256", "copy,us=1000,kib=1024", "copy,kib=1024",
	"copy,kib=4096", "copy,kib=4096,pinned=1", "copy,kib=32768,up=1", "copy,kib=262144", "copy,kib=262144,pinned=1",
	"copy,us=10000,kib=4096", "copy,us=10000,kib=32768,pinned=1", "free,us=2000",
}

// inShortTurns returns rows of six turns of 150 ms.
func inShortTurns(names ...string) (loops []loop) {
	for _, name := range names {
		loops = append(loops, loop{name: name, steps: 150, turns: 6})
	}
	return loops
}

func BenchmarkWorstCases(b *testing.B) {
	// These two need longer: one is mostly idle, and in the other two threads fight over a lock of the driver.
	slow := []loop{{name: "requests,us=50,spread=400", steps: 500, turns: 9}, {name: "freeBeside,us=2000", steps: 250, turns: 6}}
	measureLoops(b, []column{untouched, untouchedAgain, underDefault}, append(inShortTurns(worstCases...), slow...), buildLoops(b, "worst.cu", "-lcuda"))
}

func BenchmarkQueryLoops(b *testing.B) {
	shown := []column{untouched, untouchedAgain, sleepingQueries}
	measureLoops(b, shown, inShortTurns("queries,us=2000", "queries,us=50,spread=400", "queries,us=2000,spread=8000"), buildLoops(b, "worst.cu", "-lcuda"))
	measureLoops(b, shown, []loop{{name: "query", steps: 90, turns: 3}}, "python3", "testdata/loops.py")
}

// BenchmarkTimeSlicing runs two processes at once, between which the GPU takes turns. The figures are one process's mean.
func BenchmarkTimeSlicing(b *testing.B) {
	program, shown := buildLoops(b, "worst.cu", "-lcuda"), withEarlier([]column{untouched, untouchedAgain, underDefault})
	var pairs [columns][2]looper
	for _, c := range shown {
		pairs[c] = [2]looper{startLooper(b, c, program), startLooper(b, c, program)}
	}
	for _, name := range []string{"kernels,us=1000", "kernels,us=10000"} {
		measure := func(c column) (both work) {
			for _, l := range pairs[c] {
				l.ask(name, 500)
			}
			for _, l := range pairs[c] {
				both.add(l.answer(b))
			}
			return both
		}
		for _, c := range shown {
			measure(c) // a warm-up
		}
		inTurns("two processes, "+name, shown, 3, measure)
	}
}
