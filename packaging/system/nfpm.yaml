# The deb and the rpm. .ci/package runs nfpm in a directory that holds their files under "root".
name: cudactx
arch: ${ARCH}
version: ${VERSION}
release: "1"
section: admin
maintainer: The cudactx maintainers
license: Apache-2.0 AND BSD-3-Clause AND MIT
description: |-
  Stops waiting for an NVIDIA GPU from burning a CPU core
  Installing it changes no job. "cudactx run" gives one program waits that
  sleep, and "cudactx node on" gives them to every program on the machine.
contents:
  - {src: root/cudactx, dst: /usr/bin/cudactx}
  - {src: root/shim, dst: /usr/lib/cudactx, type: tree}
  - {src: root/share, dst: /usr/share/cudactx, type: tree}
  - {src: root/doc, dst: /usr/share/doc/cudactx, type: tree}
  - {src: root/man/man1/*, dst: /usr/share/man/man1/}
  - {src: root/completions/cudactx.bash, dst: /usr/share/bash-completion/completions/cudactx}
  - {src: root/completions/cudactx.fish, dst: /usr/share/fish/vendor_completions.d/cudactx.fish}
  - {src: root/completions/_cudactx, dst: /usr/share/zsh/vendor-completions/_cudactx, packager: deb}
  - {src: root/completions/_cudactx, dst: /usr/share/zsh/site-functions/_cudactx, packager: rpm}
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
