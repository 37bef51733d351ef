#!/bin/sh
# A node that is on has a copy of the shim of its own, which an upgrade has not touched so far.
# This replaces it once the new one has proved to work. A node that is off stays off.
if /usr/bin/cudactx node status --json 2>/dev/null | grep -q '"on": true'; then
	/usr/bin/cudactx node on || echo 'cudactx: the node is still on; see "cudactx node status"' >&2
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload && systemctl try-restart cudactx-export.service
fi
exit 0 # the package is whole, whatever the above has said
