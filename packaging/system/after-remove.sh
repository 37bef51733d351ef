#!/bin/sh
# What is left of the node's copy loads nothing. It outlasts a removal, since Apptainer starts
# no container if its configuration binds a file that is missing.
if [ "$1" = purge ] && ! grep -qs '^[^#]*/usr/lib/cudactx/node/' /etc/ld.so.preload; then
	rm -rf /usr/lib/cudactx/node /usr/lib/cudactx/node.new
	rmdir /usr/lib/cudactx 2>/dev/null
fi
exit 0
