package main

// These tests switch a node that is a mount namespace, whose /etc and /usr/lib are overlays.

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cudactx/cudactx/internal/node"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// onNode runs its argument as a script on such a node. If a mount fails, nothing runs.
const onNode = `#!/bin/sh -e
[ "$2" = inside ] || exec unshare -m "$0" "$1" inside
mount -t tmpfs -o mode=755 x /run
for dir in /etc /usr/lib; do
	mkdir -p /run/layers$dir /run/layers$dir.work
	mount -t overlay -o lowerdir=$dir,upperdir=/run/layers$dir,workdir=/run/layers$dir.work x $dir
done
rm -rf /etc/ld.so.preload /usr/lib/cudactx
export PATH=$HOME/open:$PATH FILE=/etc/ld.so.preload DIR=/usr/lib/cudactx/node
exec sh -c 'on() { cudactx node on "$@" >/dev/null; }; off() { cudactx node off >/dev/null; }; '"$1"
`

// testNode is a shell whose scripts each run on a new node. They must have no single quote.
type testNode struct{ shell }

func (n testNode) run(t *testing.T, script string) string {
	return n.shell.run(t, "cd $(mktemp -d); chmod 755 .; on-node '"+script+"'")
}

func (n testNode) want(t *testing.T, scripts map[string]string) {
	t.Helper()
	for script, want := range scripts {
		Equal(t, script, n.run(t, script), want)
	}
}

func TestTheNodesSwitch(t *testing.T) {
	t.Parallel()
	n := testNode{newShell(t)}
	n.openToUsers(t)
	Place(t, []byte(onNode), n.dir, "on-node")
	if got := n.run(t, "true"); got != " => 0" {
		t.Skipf("needs overlays: %s", got)
	}
	t.Run("jobs", n.testJobs)
	t.Run("the file", n.testFile)
	t.Run("refusals", n.testRefusals)
	t.Run("status", n.testStatus)
	t.Run("at once, and killed", n.testInterruptions)
}

func (n testNode) testJobs(t *testing.T) {
	const spins = "1 driver 1 driver => 0"
	n.want(t, map[string]string{
		"cudactx node status; program":                                             "The node is off. " + untouched,
		"umask 77; on;" + asUser + "env -i LD_LIBRARY_PATH=${DRIVER%/*} ~/program": wrapped,
		"on; LD_PRELOAD=libm.so.6 program":                                         wrapped,
		"on --sync block,1=spin; CUDA_VISIBLE_DEVICES=1 program":                   "1 driver => 0",
		"CUDACTX_DISABLE=1 SYNC=auto on --sync spin; program":                      spins,
		"on --sync spin; on; program":                                              spins,
		"on --sync spin; on --sync block; program":                                 wrapped,
		"on --sync spin; off; on; program":                                         wrapped,

		"on --sync block; CUDACTX_SYNC=spin program":                    spins,
		"on --sync block; CUDACTX_DISABLE=1 program":                    untouched,
		"on --sync block; cudactx run --sync spin program":              spins,
		"on --sync spin; cudactx run program; with-env -- program":      "1 driver 1 driver " + spins,
		"on; CUDACTX_CACHE=/dev/null/x cudactx run --sync spin program": spins,

		`on --sync spin; cudactx bench --runs 1 -- sh -c "program | head -1 >>turns" >/dev/null; cat turns`: "2 driver 4 driver 4 shim => 0",

		// A job that is running starts a process, and a worker that has the first stage already loads the driver.
		`on; sh -c "program; cudactx node off >/dev/null; program"`: "4 shim 4 shim " + untouched,
		// One that has the shim, and has not used CUDA yet, still gets the node's policy.
		"on --sync spin; cp $DIR/*.so .; off; cp *.so $DIR; LD_PRELOAD=$DIR/for-/libcudactx-preload.so program": spins,
		"on; off; LD_PRELOAD=$DIR/for-/libcudactx-preload.so program":                                           untouched,
	})
	WantText(t, n.run(t, "on; cudactx node off"), "cudactx set --all --sync spin", "=> 0")
}

func (n testNode) testFile(t *testing.T) {
	const others = `printf "# ours\nlibm.so.6\n" >$FILE; cp $FILE before; `
	n.want(t, map[string]string{
		"off; ls $FILE $DIR 2>/dev/null":                                      " => 2",
		"umask 77; on; on; cat $FILE $DIR/ld.so.preload; stat -c %U:%a $FILE": strings.Repeat(node.Dir.Preload()+" ", 2) + "root:644 => 0",
		"on; off; off; wc -c <$DIR/ld.so.preload; test -e $FILE":              "0 => 1",

		others + "on; program; head -2 $FILE; off; cmp before $FILE":                      "4 shim 4 shim # ours libm.so.6 => 0",
		others + "chown :1234 $FILE; chmod 444 $FILE; on; off; stat -c %g:%a $FILE":       "1234:444 => 0",
		others + "mv $FILE /etc/real; ln -s real $FILE; on; program; off; readlink $FILE": "4 shim 4 shim real => 0",
		others + "exec 7<$FILE; on; cmp before - <&7":                                     " => 0", // a reader sees the old file whole
		"echo /none.so >$FILE; exec 2>/dev/null; on && program":                           wrapped,
	})
	const attribute = `python3 -c "import os, sys; print(getattr(os, sys.argv[1])(*map(os.fsencode, sys.argv[2:])))" `
	if got := n.run(t, others+attribute+"setxattr $FILE security.test label"); got != "None => 0" {
		t.Skipf("the rest needs Python, and extended attributes: %s", got)
	}
	n.want(t, map[string]string{others + attribute + "setxattr $FILE security.test label; on; off; " + attribute + "getxattr $FILE security.test": "None b'label' => 0"})
}

func (n testNode) testRefusals(t *testing.T) {
	const unchanged = "; echo status $?; test -e $FILE && echo changed"
	for script, parts := range map[string][]string{
		asUser + "cudactx node on --sync 5=spin": {"only root", "status 1"},
		"on --sync blok":                         {`did you mean "block"`, "status 2"},
		"on --sync 5=spin":                       {"Mock GPU", "status 2"},
		"on block":                               {"unexpected argument", "status 2"},
		"CUDACTX_LIBRARY=/none/libcuda.so.1 on --sync 0=spin":         {"no CUDA driver", "status 3"},
		"install -d -o 1234 $DIR; on":                                 {"other users can write", "status 1"},
		"install -d -m 700 ${DIR%/*}; on":                             {"could not enter", "status 1"},
		"mount --mkdir -t tmpfs -o mode=755,noexec x ${DIR%/*}; on":   {"does not start with", "status 1"},
		"mount --mkdir -t tmpfs -o mode=755,size=32k x ${DIR%/*}; on": {"no space left", "status 1"},
		"mount --bind /bin/false /bin/cat; on":                        {"does not start with", "exit status 1", "status 1"},
	} {
		got := n.run(t, script+unchanged)
		WantText(t, got, parts...)
		WantNoText(t, got, "changed =>")
	}
	WantText(t, n.run(t, "on;"+asUser+"cudactx node off; program"), "only root", wrapped)
	// New files that fail their trial do not replace those that programs are loading.
	WantText(t, n.run(t, "on; echo >>$DIR/libcudactx-shim.so; cp $DIR/*.so old; mount --bind /bin/false /bin/cat; on --sync spin; cmp old $DIR/*.so && program"),
		"does not start with", wrapped)
}

func (n testNode) testStatus(t *testing.T) {
	status := func(script, exit string) node.Status {
		text, code, _ := strings.Cut(n.run(t, script+";"+asUser+"cudactx node status --json 2>/dev/null"), " => ")
		Equal(t, "the exit code after "+script, code, exit)
		var r report
		Check(t, json.Unmarshal([]byte(text), &r))
		return *r.Node
	}
	Equal(t, "off", status("on; off", "0"), node.Status{})
	Equal(t, "on", status("on --sync block,1=spin; on --queries sleep", "0"),
		node.Status{On: true, Works: true, Policy: "block,a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1=spin", Queries: "sleep", Release: version()})
	for damage, problem := range map[string]string{
		"rm $DIR/libcudactx-shim.so":         "libcudactx-shim.so",
		"rm -r $DIR/for-*; exec 2>/dev/null": "passed over",
		"chmod 666 $DIR/libcudactx-shim.so":  "other users can write",
	} {
		WantText(t, status("on; "+damage, "1").Problem, problem)
	}
	WantText(t, n.run(t, "on; chmod 600 $FILE; cudactx node status"), "Works: no", "its mode should be 644", "=> 1")
	WantText(t, n.run(t, "on; rm $DIR/*.so; cudactx node on"), "Policy: the default", "Works: yes", "=> 0")
	WantText(t, n.run(t, "on; echo release=v0.0.1 >$DIR/settings; cudactx node status"), `v0.0.1; "cudactx node on" replaces it`, "=> 0")
}

func (n testNode) testInterruptions(t *testing.T) {
	// Every program that starts meanwhile must be silent, and the other line must never be missing.
	const (
		watch = `echo libm.so.6 >$FILE; (while [ ! -e stop ]; do grep -q libm /proc/self/maps || echo lost; done) & `
		end   = `; : >stop; wait; on; program; off; cat $FILE; find /etc /usr/lib/cudactx -name "*.cudactx-new-*" -o -name node.new`
	)
	n.want(t, map[string]string{
		watch + "(for i in 1 2 3 4; do on & off & on --sync block & done; wait)" + end: "4 shim 4 shim libm.so.6 => 0",
		watch + `for ms in $(seq 10 3 70); do for action in on off; do
			timeout --foreground -s KILL 0.0$ms cudactx node $action >/dev/null; cudactx node status >/dev/null; done; done` + end: "4 shim 4 shim libm.so.6 => 0",
		watch + "on; touch $FILE.cudactx-new-1 $DIR/settings.cudactx-new-1 $DIR/for-/a.cudactx-new-1; mkdir $DIR.new" + end: "4 shim 4 shim libm.so.6 => 0",
	})
}
