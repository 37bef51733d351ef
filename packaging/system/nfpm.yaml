# The deb and the rpm. .ci/package runs nfpm in a directory that holds their files under "root".
name: cudactx
arch: ${ARCH}
version: ${VERSION}
release: "1"
section: admin
maintainer: The cudactx maintainers
license: Apache-2.0 AND BSD-3-Clause
description: |-
  Stops waiting for an NVIDIA GPU from burning a CPU core
  Installing it changes no job. "cudactx run" gives one program waits that
  sleep, and "cudactx node on" gives them to every program on the machine.
contents:
  - {src: root/cudactx, dst: /usr/bin/cudactx}
  - {src: root/shim, dst: /usr/lib/cudactx, type: tree}
  - {src: root/share, dst: /usr/share/cudactx, type: tree}
  - {src: root/doc, dst: /usr/share/doc/cudactx, type: tree}
  - {src: root/cudactx-export.service, dst: /usr/lib/systemd/system/cudactx-export.service}
scripts:
  postinstall: after-install.sh
  preremove: before-remove.sh
  postremove: after-remove.sh
rpm:
  buildhost: localhost # so that the bytes do not depend on the machine
overrides:
  deb:
    depends: [libc6 (>= 2.17)]
  rpm:
    depends: [glibc >= 2.17]
