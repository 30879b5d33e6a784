#!/bin/sh
# Builds the root folder of the real guests in the working directory, as ./root.
# $1 is a folder with kubelet and kubeadm. PAUSE_IMAGE, TEST_IMAGE and IMAGE_ARCHIVE must be set.
set -eu
umask 022
kubernetes=$1

# Without mmdebstrap on the machine, its package is unpacked here. The package lists go here too, so
# that the machine's own stay as they are.
if ! command -v mmdebstrap >/dev/null; then
  mkdir -p apt/lists/partial apt/cache
  set -- -qq -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt/cache" -o APT::Sandbox::User=root
  apt-get "$@" update || true # A source that has nothing to do with Debian may be unreachable.
  apt-get "$@" download mmdebstrap
  dpkg-deb --extract mmdebstrap_*.deb apt/unpacked
  PATH=$PWD/apt/unpacked/usr/bin:$PATH
fi

# One folder holds the programs of every image variant. A guest removes at its first boot what its
# own variant lacks.
mmdebstrap --mode=root --variant=apt \
  --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/man*/*' \
  --include=cloud-init,python3-netifaces,ignition \
  --include=systemd,systemd-resolved,udev,netplan.io,ifupdown,isc-dhcp-client,iproute2,iptables \
  --include=openssh-server,sudo,curl,ca-certificates,procps,mount,e2fsprogs,busybox-static \
  --include=containerd,runc,containernetworking-plugins \
  bookworm root
rm -rf apt mmdebstrap_*.deb

# The node's programs lie where Kubernetes' own packages put them.
install -m 755 "$kubernetes/kubelet" "$kubernetes/kubeadm" root/usr/bin/
mkdir -p root/opt/cni root/etc/kubernetes/manifests
mv root/usr/lib/cni root/opt/cni/bin

# A template has no identity, and nothing of the machine that built it.
rm -f root/etc/ssh/ssh_host_* root/etc/resolv.conf root/var/lib/dbus/machine-id
: >root/etc/machine-id
echo template >root/etc/hostname
printf '127.0.0.1 localhost\n::1 localhost ip6-localhost\n' >root/etc/hosts

# Each variant enables its own units.
rm -rf root/etc/systemd/system/*

# One small container image, of BusyBox alone, is both the pause image and the test image.
mkdir -p layer/bin layer/tmp root/usr/lib/sandbox
chmod 1777 layer/tmp
cp root/usr/bin/busybox layer/bin/
for applet in $(layer/bin/busybox --list); do
  [ "$applet" = busybox ] || ln -s busybox "layer/bin/$applet"
done
tar -C layer -cf layer.tar bin tmp
cat >config.json <<JSON
{"os": "linux", "architecture": "$(chroot root dpkg --print-architecture)",
 "config": {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap exit TERM INT; sleep 2147483647 & wait"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -d ' ' -f 1)"]}}
JSON
echo "[{\"Config\": \"config.json\", \"Layers\": [\"layer.tar\"], \"RepoTags\": [\"$PAUSE_IMAGE\", \"$TEST_IMAGE\"]}]" >manifest.json
tar -cf "root$IMAGE_ARCHIVE" manifest.json config.json layer.tar
rm -r layer layer.tar config.json manifest.json
