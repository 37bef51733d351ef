//go:build linux

// Command nri gives the shim to each container with a GPU on a node of Kubernetes. It is a plugin for
// the Node Resource Interface (NRI) of containerd and CRI-O, and runs in a pod, as daemonset.yaml has it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/containerd/nri/pkg/stub"

	"github.com/cudactx/cudactx/flags"
	"github.com/cudactx/cudactx/internal/launch"
	"github.com/cudactx/cudactx/internal/oci"
	"github.com/cudactx/cudactx/internal/shim"
)

const (
	// copiesDir is where the pod has a directory of the node.
	copiesDir = "/var/lib/cudactx-nri"
	// podVariable names the environment variable that holds the UID of the plugin's own pod.
	podVariable = "POD_UID"
	// pluginIndex puts the plugin after the others, so that it sees the GPUs and libraries that they add.
	pluginIndex = "99"
	// reconnectDelay is the pause after the runtime has gone, or has dropped the plugin for being slow.
	reconnectDelay = 2 * time.Second
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := run(ctx)
	stop()
	if err != nil {
		slog.Error("containers start untouched", "reason", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	options := oci.Options{Off: shim.Disabled()}
	flag.Var(&options.Policy, "sync", "the `POLICY` for every container; a container's own "+launch.SyncVariable+" beats it")
	flag.Var(&options.Queries, "queries", "whether a loop of queries should `sleep|spin`")
	flag.Parse()
	switch {
	case flag.Arg(0) == launch.DevicesCommand:
		return launch.AnswerDevices(ctx, os.Stdout)
	case flag.NArg() > 0:
		return fmt.Errorf("%q is not a flag; a policy is given as --sync=POLICY", flag.Arg(0))
	case os.Getenv(podVariable) == "":
		return errors.New(podVariable + " must hold the UID of the plugin's own pod")
	}

	// The driver may take longer to start than the runtime waits for a plugin, so it is asked beforehand.
	devices, err := launch.DevicesFromChild(ctx)
	options.NodeDevices = func() ([]flags.Device, error) { return devices, err }
	if _, err := options.Modes(options.Policy); err != nil {
		return fmt.Errorf("--sync: %w", err)
	}

	for ctx.Err() == nil {
		err := serve(ctx, api.DefaultSocketPath, &plugin{options: options, dir: copiesDir, podUID: os.Getenv(podVariable)})
		slog.Warn("containers start untouched while the plugin is not connected", "reason", err)
		select {
		case <-ctx.Done():
		case <-time.After(reconnectDelay):
		}
	}
	return nil
}

// serve answers the runtime for as long as one connection lasts.
func serve(ctx context.Context, socket string, p *plugin) error {
	connection, err := stub.New(p, stub.WithSocketPath(socket), stub.WithPluginName("cudactx"), stub.WithPluginIdx(pluginIndex))
	if err != nil {
		return err
	}
	return connection.Run(ctx)
}
