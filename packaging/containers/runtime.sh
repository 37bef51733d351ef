#!/bin/sh
# Stands in front of the container runtime that it is named after.
# Install it in /usr/local/libexec/cudactx as runc or crun.

# To start every container untouched, remove the # from the next line.
#export CUDACTX_DISABLE=1

# Docker finds this script on PATH, and would else have looked further on it. Podman has a list of its own.
case :$PATH: in
*:"${0%/*}":*) directories=${PATH#*"${0%/*}":} ;;
*) directories=/usr/bin:/usr/sbin:/usr/local/bin:/usr/local/sbin:/sbin:/bin:/run/current-system/sw/bin:/usr/lib/cri-o-runc/sbin:$PATH ;;
esac

# locate NAME DIRECTORIES sets found to the first program of that name, other than this script.
locate() {
	rest=$2:
	while [ -n "$rest" ]; do
		found=${rest%%:*}/$1 rest=${rest#*:}
		[ -f "$found" ] && [ -x "$found" ] && ! [ "$found" -ef "$0" ] && return
	done
	return 1
}

# An engine calls its runtime several times for each container, and only these calls start a process.
# cudactx is given "true" for a runtime, so that the real one runs even if the command is broken.
# Without the parentheses, dash would unblock the signals that the engine has blocked.
case " $* " in *" create "* | *" run "* | *" restore "* | *" exec "*)
	{ locate cudactx /usr/local/bin:/usr/bin && (exec "$found" oci -- true "$@"); } </dev/null >/dev/null 2>&1
esac

locate "${0##*/}" "$directories" && exec "$found" "$@"
echo "$0: there is no other ${0##*/} in $directories" >&2
exit 127
