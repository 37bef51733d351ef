#!/bin/sh
# For a removal, dpkg says "remove" and rpm 0, which is how many versions will be left.
[ "$1" = remove ] || [ "$1" = 0 ] || exit 0
if [ -d /run/systemd/system ]; then
	systemctl disable --now cudactx-export.service
fi
# If this fails, the package stays, and with it the command that can turn the node off.
[ ! -d /usr/lib/cudactx/node ] || /usr/bin/cudactx node off
