package main

// These tests are about where the shim's files are.

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cudactx/cudactx/internal/shim"
	. "github.com/cudactx/cudactx/internal/testbed"
)

// asUser starts the rest of a command line as an ordinary user.
const asUser = " setpriv --reuid=1234 --regid=1234 --clear-groups "

func (s shell) testCache(t *testing.T) {
	s.want(t, map[string]string{
		"mkdir -m 777 volume; CUDACTX_CACHE=volume cudactx run sh -c 'program; ls volume | wc -l; stat -c %a volume'": "4 shim 4 shim 1 777 => 0",
		"CUDACTX_CACHE=\"'$PWD/new/cache'\r\" cudactx run program && ls new":                                          "4 shim 4 shim cache => 0",
		"umask 77; CUDACTX_CACHE=new/cache cudactx run find new -printf '%m\\n' | sort -u":                            "644 755 => 0",
	})
}

// openToUsers skips a test that cannot mount file systems in a namespace, or change users. It returns
// a directory with a copy of the command, "cudactx", that any user can run, as they can the program.
func (s shell) openToUsers(t *testing.T) string {
	if output, err := exec.CommandContext(t.Context(), "unshare", "-m", "setpriv", "--reuid=1234", "unshare", "-U", "true").CombinedOutput(); err != nil {
		t.Skipf("needs root, and mount and user namespaces: %v: %s", err, output)
	}
	Check(t, os.Chmod(filepath.Dir(s.dir), 0o755)) // it holds the driver and the program too
	Place(t, Must(os.ReadFile(Must(os.Executable())(t)))(t), s.dir, "open/test")
	return filepath.Dir(Place(t, []byte("#!/bin/sh\nexec \"${0%/*}/test\" -test.run=AsTheCommand -- \"$@\"\n"), s.dir, "open/cudactx"))
}

func (s shell) testPlaces(t *testing.T) {
	open := s.openToUsers(t)
	Check(t, shim.Dir(s.dir+"/files").Write())
	// container OPTIONS COMMAND... has a read-only root, and a volume with those options as /mnt. That holds its
	// home and its temporary files. install-in DIR puts the command into /mnt/app/bin, and the files into /mnt/app/DIR.
	Place(t, []byte(`#!/bin/sh
		[ -n "$INSIDE" ] || INSIDE=1 exec unshare -m "$0" "$@"
		mount -t tmpfs -o "$1" volume /mnt && mount -o remount,bind,ro / && mount -t tmpfs -o ro,mode=755 x /var/cache && shift &&
		exec env -u CUDACTX_CACHE PATH=/mnt/app/bin:`+open+`:$PATH HOME=/mnt/home TMPDIR=/mnt "$@"`), s.dir, "container")
	Place(t, []byte("#!/bin/sh\nmkdir -p /mnt/app/${1%/*} && cp -r "+open+" /mnt/app/bin && cp -r "+s.dir+"/files /mnt/app/$1\n"), s.dir, "install-in")
	Place(t, []byte("#!/bin/sh\nprogram; echo ${LD_PRELOAD%%/libasan*} | sed -E 's/[0-9a-f]{16}/HASH/'\n"), s.dir, "where")
	inVolume := func(mode, script string) string { return "container mode=" + mode + " sh -c '" + script + "'" }
	in := func(dir string) string { return "4 shim 4 shim " + dir + " => 0" }
	const (
		home     = "install -d -m 700 -o 1234 $HOME; "
		varCache = "mount -t tmpfs -o mode=755 x /var/cache; "
		run      = "cudactx run where"
	)

	// A home in a directory that others can write to is no better than that, sticky or not.
	for _, mode := range []string{"777", "1777", "2777,gid=1234", "775,gid=1234"} {
		s.wantAside(t, "container mode="+mode+asUser+"RUN", `other users can write to "/mnt"`, "1")
	}
	s.wantAside(t, inVolume("1777", home+`exec "$@"`)+" sh"+asUser+"RUN", `other users can write to "/mnt"`, "1")
	s.wantAside(t, "container mode=755,uid=4321"+asUser+"RUN", `other users can write to "/mnt"`, "1")
	s.wantAside(t, "container mode=755,uid=1234,noexec"+asUser+"RUN", "noexec (", "1")
	s.wantAside(t, "container mode=1777,noexec env CUDACTX_CACHE=/mnt"+asUser+"RUN", "noexec (", "1")
	s.wantAside(t, "container mode=755"+asUser+"env -u HOME RUN", "set CUDACTX_CACHE", "1")
	s.wantAside(t, "container mode=700 RUN", `drops from root to a user could not enter "/mnt"`, "1")

	s.want(t, map[string]string{
		inVolume("755", home+asUser+run):                                           in("/mnt/home/.cache/cudactx/HASH"),
		inVolume("755", home+asUser+"unshare -Ur "+run):                            in("/mnt/home/.cache/cudactx/HASH"),
		inVolume("755", home+asUser+"unshare -Uc "+run):                            in("/mnt/home/.cache/cudactx/HASH"),
		inVolume("755", varCache+"umask 77; cudactx run"+asUser+"where"):           in("/var/cache/cudactx/HASH"),
		inVolume("755", home+"install -d -m 775 -o 1234 $HOME/.cache;"+asUser+run): in("/mnt/home/.cache/cudactx/HASH"),
		inVolume("777", "CUDACTX_CACHE=/mnt"+asUser+run):                           in("/mnt/HASH"),
		// A cache that root has filled serves other users, read-only.
		inVolume("755", "export CUDACTX_CACHE=/mnt; cudactx run true; mount -o remount,ro /mnt;"+asUser+run): in("/mnt/HASH"),
		// With no place of its own, a user's run keeps the shim that it has inherited.
		inVolume("755", varCache+"cudactx run"+asUser+"cudactx run --sync block,0=spin program"): "1 driver 4 shim => 0",
	})

	const user = asUser + "env CUDACTX_CACHE=/mnt/home "
	installed := func(then string) string { return home + "install-in lib/cudactx; " + then + ";" + user + run }
	s.want(t, map[string]string{
		inVolume("755", installed("mount -o remount,ro /mnt")):                                  in("/mnt/app/lib/cudactx"),
		inVolume("755", "install-in libexec/cudactx;"+user+run):                                 in("/mnt/app/libexec/cudactx"),
		inVolume("755", "install-in shim/; mv /mnt/app/shim/files /mnt/app/bin/shim;"+user+run): in("/mnt/app/bin/shim"),
		// Those who can replace the command gain nothing by replacing its files.
		inVolume("755", installed("chown -R 4321:4321 /mnt/app; chmod -R g+w /mnt/app")): in("/mnt/app/lib/cudactx"),
		inVolume("755", installed("chown 4321 /mnt/app/lib")):                            in("/mnt/home/HASH"),
		inVolume("755", installed("chmod g+w /mnt/app/lib/cudactx/*.so")):                in("/mnt/home/HASH"),
		inVolume("1777", installed("true")):                                              in("/mnt/home/HASH"),
		inVolume("755", installed("echo >>/mnt/app/lib/cudactx/"+shim.ShimName)):         in("/mnt/home/HASH"),
		inVolume("700", varCache+"install-in lib/cudactx; "+run):                         in("/var/cache/cudactx/HASH"),
	})
}
