package oci

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

func changing(from, to string) func(*bundle)  { return func(b *bundle) { b.change(from, to) } }
func withMount(text string) func(*bundle)     { return func(b *bundle) { b.addMount(text) } }
func withVariable(entry string) func(*bundle) { return func(b *bundle) { b.addVariable(entry) } }

func TestWhichContainers(t *testing.T) {
	// asking replaces the variable with another way of asking for a GPU.
	asking := func(from, to string) func(*bundle) {
		return func(b *bundle) { b.addVariable("NVIDIA_VISIBLE_DEVICES=void"); b.change(from, to) }
	}
	node := func(path string) func(*bundle) {
		return asking(`"linux":{`, `"linux":{"devices":[{"path":"`+path+`"}]`)
	}
	mount := func(path string) func(*bundle) { return asking(ownDev, ownDev+`,{"destination":"`+path+`"}`) }
	field := func(text string) func(*bundle) { return asking(`"linux"`, text+`,"linux"`) }
	runTrials(t, map[string]trial{
		"no variable":       {"untouched", changing(gpuVariable, `"A=1"`)},
		"void, and last":    {"untouched", withVariable("NVIDIA_VISIBLE_DEVICES=void")},
		"none":              {"untouched", withVariable("NVIDIA_VISIBLE_DEVICES=none")},
		"empty":             {"untouched", withVariable("NVIDIA_VISIBLE_DEVICES=")},
		"an old image":      {"edited", changing(gpuVariable, `"CUDA_VERSION=8.0.61"`)},
		"old, and void":     {"untouched", changing(gpuVariable, `"CUDA_VERSION=8.0.61","NVIDIA_VISIBLE_DEVICES=void"`)},
		"a later image":     {"untouched", changing(gpuVariable, `"CUDA_VERSION=12.4","NVIDIA_REQUIRE_CUDA=cuda>=12.4"`)},
		"Swarm":             {"edited", changing(gpuVariable, `"DOCKER_RESOURCE_GPU=GPU-a0"`)},
		"a node":            {"edited", node("/dev/nvidia12")},
		"WSL's node":        {"edited", node("/dev/dxg")},
		"Jetson's node":     {"edited", node("/dev/nvgpu/igpu0/ctrl")},
		"another node":      {"untouched", node("/dev/nvidia-modeset")},
		"a mounted node":    {"edited", mount("/dev/nvidiactl")},
		"a mounted request": {"edited", mount("/var/run/nvidia-container-devices/GPU-a0")},
		"CDI":               {"edited", field(`"annotations":{"cdi.k8s.io/a":"example.com/nic=0,nvidia.com/gpu=0"}`)},
		"the plugin's CDI":  {"edited", field(`"annotations":{"nvidia.cdi.k8s.io/a":"k8s.device-plugin.nvidia.com/gpu=GPU-a0"}`)},
		"another's CDI":     {"untouched", field(`"annotations":{"cdi.k8s.io/a":"amd.com/gpu=0","note":"nvidia.com/gpu=0"}`)},
		"ctr's hook":        {"edited", field(`"hooks":{"prestart":[{"args":["containerd","oci-hook","--","/usr/bin/nvidia-container-cli"]}]}`)},
		"nerdctl's hook":    {"edited", field(`"hooks":{"createRuntime":[{"args":["containerd","oci-hook","--","nvidia-container-cli"]}]}`)},
		"everyone's hook":   {"untouched", field(`"hooks":{"prestart":[{"args":["nvidia-container-runtime-hook","prestart"]}]}`)},
		"switched off":      {"untouched", withVariable("CUDACTX_DISABLE=Yes")},
		"switched on":       {"edited", withVariable("CUDACTX_DISABLE=0")},
		"off, and broken":   {"untouched", func(b *bundle) { b.options.Off = true; b.place(configName, "{") }},
		"AppArmor":          {"edited", changing(`"cwd"`, `"apparmorProfile":"containers-default-0.57.4-apparmor1","cwd"`)},
		"seccomp":           {"edited", changing(`"linux":{`, `"linux":{"seccomp":{"defaultAction":"SCMP_ACT_KILL"}`)},
		"no variables at all": {"edited", func(b *bundle) {
			node("/dev/nvidia0")(b)
			b.change(`"env"`, `"other"`)
		}},
	})
}

func TestBundlesThatAreNotUnderstood(t *testing.T) {
	runTrials(t, map[string]trial{
		"cut short":        {"JSON object", changing(`"linux":{}}`, `"linux":{}`)},
		"text after it":    {"JSON object", changing(`"linux":{}}`, `"linux":{}}{}`)},
		"no process":       {"process: a JSON object", changing(`"process"`, `"other"`)},
		"a field twice":    {`"env" is ambiguous`, changing(`"cwd"`, `"env":[],"cwd"`)},
		"another case":     {`"mounts" is ambiguous`, changing(`"mounts"`, `"Mounts"`)},
		"another type":     {"cannot unmarshal", changing(gpuVariable, gpuVariable+",1")},
		"a later version":  {`version "2.0.0"`, changing("1.2.0", "2.0.0")},
		"a machine":        {"virtual machine", changing(`"linux"`, `"vm":{},"linux"`)},
		"no /dev":          {"its /dev", changing(ownDev, "")},
		"read-only /dev":   {"its /dev", changing(`"source":"tmpfs"`, `"options":["ro"]`)},
		"the host's /dev":  {"its /dev", withMount(`{"destination":"/dev/","source":"/dev","options":["rbind"]}`)},
		"our place in use": {"a mount of its own", withMount(`{"destination":"/dev/cudactx"}`)},
		"a mount below it": {"a mount of its own", withMount(`{"destination":"/dev/cudactx/settings"}`)},
		"too large":        {"larger than 8 MiB", withVariable("A=" + strings.Repeat("a", maxFileSize))},
		"a link": {"not a plain file", func(b *bundle) {
			Check(b, os.Rename(b.path(configName), b.path("real.json")))
			Check(b, os.Symlink("real.json", b.path(configName)))
		}},
	})
}

// Allocations stand for the time, which a busy machine would blur.
func TestWorkGrowsWithTheMountsAndNoFaster(t *testing.T) {
	SkipUnlessAllocationsCount(t)
	work := func(mounts int) float64 {
		b := newBundle(t)
		b.addMount(strings.Repeat(`{"destination":"/data/x","source":"/x","options":["bind"]},`, mounts) + "{\"destination\":\"/y\"}")
		b.want("edited")
		return testing.AllocsPerRun(1, func() { Check(t, b.create()) })
	}
	if few, many := work(200), work(2000); many > 11*few {
		t.Errorf("200 mounts take %v allocations, and 2000 take %v", few, many)
	}
}

// FuzzConfig checks that taking the edit back gives what a runtime read before it.
func FuzzConfig(f *testing.F) {
	f.Add(plainConfig)
	f.Add(`{"ociVersion":"1.0","process":{"env":["LD_PRELOAD=a","LD_PRELOAD="]},"mounts":[` + ownDev + `,null],"x":{"x":1e999,"x":2}}`)
	others := func(t *testing.T, d document) (top map[string]json.RawMessage) {
		Check(t, json.Unmarshal(d.text(), &top))
		delete(top, "process")
		delete(top, "mounts")
		return top
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := parseDocument([]byte(text))
		if err != nil {
			return
		}
		c, err := parseContainer(d.text())
		if _ = c.hasGPU(); err != nil || c.checkMounts() != nil || strings.Contains(c.getenv(shim.PreloadVariable), firstStage) {
			return
		}
		edited := Must(parseDocument(d.with(&Edit{[]Mount{{Destination: mountPoint, Source: copyName}}, c.preloadWithShim()}).text()))(t)
		if !edited.isEdited() {
			t.Errorf("this is not seen as edited: %s", edited.text())
		}
		restored := edited.withoutEdit()
		if after := Must(parseContainer(restored.text()))(t); !reflect.DeepEqual(after, c) || !reflect.DeepEqual(others(t, restored), others(t, d)) {
			t.Errorf("%s became %s", text, restored.text())
		}
	})
}
