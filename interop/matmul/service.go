package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"
	"unsafe"

	cudactx "github.com/cudactx/cudactx/ctx"
	"github.com/cudactx/cudactx/cuda"
	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/bench"
)

// The sizes that requests ask for.
const fixedSize, smallestSize, largestSize, sizeStep = 4096, 2048, 6144, 256

// compareInService puts the products behind an HTTP handler, which gives its waits no hint. One client
// asks for one product after another, and its CPU is counted too.
func compareInService(ctx context.Context, manager *cudactx.Manager, gpu *cudactx.Context) (err error) {
	var p *product
	if err := gpu.Do(func() (err error) {
		p, err = newProduct(largestSize)
		return err
	}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gpu.Do(p.free)) }()
	stream := cuda.Stream(unsafe.Pointer(p.stream.C()))

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, err := strconv.Atoi(r.FormValue("size"))
		if err == nil {
			err = gpu.Do(func() error { return p.launchPart(size) })
		}
		if err == nil && gpu.Mode() == flags.Spin {
			err = manager.Driver().StreamSynchronize(stream)
		} else if err == nil {
			err = gpu.WaitStream(r.Context(), stream)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}))
	defer server.Close()

	fmt.Println("Behind an HTTP handler: speed, and CPU\n\n| Sizes | Driver, spin | cudactx, adaptive |\n|---|---|---|")
	for _, sizes := range [][2]int{{fixedSize, fixedSize}, {smallestSize, largestSize}} {
		if err := compareSizes(ctx, gpu, server, sizes[0], sizes[1]); err != nil {
			return err
		}
	}
	return nil
}

// compareSizes gives both ways the same series of sizes, in many turns.
func compareSizes(ctx context.Context, gpu *cudactx.Context, server *httptest.Server, smallest, largest int) error {
	const warmUpTurns, turns, requestsInATurn = 6, 16, 20
	modes := [...]flags.Mode{flags.Spin, flags.Adaptive}
	var elapsed, cpu [len(modes)]time.Duration
	for turn := range (warmUpTurns + turns) * len(modes) {
		round := turn / len(modes)
		way := (turn + round) % len(modes)
		if err := gpu.SetMode(modes[way]); err != nil {
			return err
		}
		random := rand.New(rand.NewPCG(uint64(round), 0))
		start, cpuAtStart := time.Now(), bench.ProcessCPU()
		for range requestsInATurn {
			if err := request(ctx, server, smallest+sizeStep*random.IntN(1+(largest-smallest)/sizeStep)); err != nil {
				return err
			}
		}
		if round >= warmUpTurns {
			elapsed[way] += time.Since(start)
			cpu[way] += bench.ProcessCPU() - cpuAtStart
		}
	}
	percent := func(a, b time.Duration) float64 { return 100 * a.Seconds() / b.Seconds() }
	fmt.Printf("| %d to %d | %v a request, %.0f%% | %.1f%%, %.0f%% |\n", smallest, largest, (elapsed[0] / (turns * requestsInATurn)).Round(time.Microsecond),
		percent(cpu[0], elapsed[0]), percent(elapsed[0], elapsed[1]), percent(cpu[1], elapsed[1]))
	return nil
}

func request(ctx context.Context, server *httptest.Server, size int) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(server.URL, "?size=", size), nil)
	if err != nil {
		return err
	}
	response, err := server.Client().Do(r)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return errors.Join(err, response.Body.Close())
}
