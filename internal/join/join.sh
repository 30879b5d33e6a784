#!/bin/bash
# Makes this machine a Kubernetes node: installs what the template lacks, and runs kubeadm join.
# It reports each phase through VMware Tools, and so to the Machine's Events. It can be run again.
set -Eeuo pipefail

dir=/etc/vcd-join
bin=/usr/local/bin
export PATH=$bin:/opt/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/share/oem/bin
phase=1-system
reason=

tell_vcd() {
  vmware-rpctool "info-set guestinfo.$1 $2" >/dev/null 2>&1 ||
    vmtoolsd --cmd "info-set guestinfo.$1 $2" >/dev/null 2>&1 || true
}

report() {
  echo "vcd-join: $phase: $1"
  tell_vcd "postcustomization.$phase.status" "$1"
}

fail() {
  reason=$1
  exit 1
}

finish() {
  local status=$?
  if [ $status -ne 0 ]; then
    report failed
    echo "vcd-join: $reason" >&2
    tell_vcd post_customization_script_execution_failure_reason "$phase: $reason"
  fi
  tell_vcd post_customization_script_execution_status $status
  rm -rf "$scratch"
}

# run_phase NAME FUNCTION. The function may set outcome, as when it has nothing to do.
run_phase() {
  phase=$1 outcome=successful
  report running
  "$2"
  report "$outcome"
}

# retry ATTEMPTS COMMAND... The command sets reason when it fails. It also sets lasting
# if waiting is unlikely to help, and is then tried only four times.
retry() {
  local attempts=$1 attempt=1
  shift
  until lasting= && "$@"; do
    if [ $attempt -ge "$attempts" ] || { [ -n "$lasting" ] && [ $attempt -ge 4 ]; }; then
      fail "$reason (tried $attempt times)"
    fi
    report "retrying: $reason"
    sleep $((attempt < 6 ? 1 << (attempt - 1) : 30))
    attempt=$((attempt + 1))
  done
}

# The pauses between that many attempts add up to five minutes, which outlasts a short outage of DNS or a mirror.
patiently=15

has() { command -v "$1" >/dev/null; }

# get HOST/PATH FILE
get() {
  local url=https://$1 options=()
  [ -z "$MIRROR" ] || url=$MIRROR/$1
  [ ! -e $dir/mirror-ca.pem ] || options=(--cacert "$dir/mirror-ca.pem")
  curl --fail --silent --show-error --location --connect-timeout 15 --speed-limit 1024 --speed-time 60 \
    "${options[@]}" --output "$2" "$url" 2>"$scratch/error" && return
  # The mirror's address may hold a password.
  reason="cannot download ${url/\/\/*@/\/\/}: $(head -n 1 "$scratch/error")"
  [[ $reason != *"error: 40"[134]* ]] || lasting=true
  return 1
}

# get_verified HOST/FOLDER NAME CHECKSUMS. The checksums are lines of "SUM NAME", or one bare sum.
get_verified() {
  get "$1/$3" "$scratch/sums" && get "$1/$2" "$scratch/$2" || return
  local want have
  want=$(awk -v name="$2" '(NF == 1 && length($1) == 64) || $2 == name || $2 == "*" name { print $1; exit }' "$scratch/sums")
  have=$(sha256sum <"$scratch/$2")
  [ "${have%% *}" = "$want" ] && return
  reason="the checksum of $1/$2 is not the one in $3, so it was not installed; check the mirror or the proxy"
  lasting=true
  return 1
}

download() { retry $patiently get_verified "$@"; }

apt_install() {
  { apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -qy -o DPkg::Lock::Timeout=120 "$@"; } 2>"$scratch/error" && return
  reason="apt cannot install $*: $(tail -n 1 "$scratch/error")"
  return 1
}

# write PATH, from standard input.
write() { mkdir -p "${1%/*}" && cat >"$1" && chmod 644 "$1"; }

prepare_system() {
  [ -n "$OS" ] || OS=$(. /etc/os-release && echo "$ID")
  case $OS in
  ubuntu | debian) ;;
  flatcar) bin=/opt/bin ;;
  *) fail "the template runs $OS, and the installer knows only Ubuntu, Debian and Flatcar" ;;
  esac
  case $(uname -m) in
  x86_64) arch=amd64 ;;
  aarch64) arch=arm64 ;;
  *) fail "the installer knows only the architectures x86_64 and aarch64, not $(uname -m)" ;;
  esac
  # Only what this script has begun may be reset by it.
  if [ -e /etc/kubernetes/kubelet.conf ] && [ ! -e $dir/attempted ]; then
    fail "this machine has joined a cluster already; use a template that was never a node, and user data that runs no kubeadm join"
  fi

  local missing=()
  has curl || missing+=(curl ca-certificates)
  has iptables || missing+=(iptables)
  [ ${#missing[@]} -eq 0 ] || retry $patiently apt_install "${missing[@]}"

  printf '%s\n' overlay br_netfilter | write /etc/modules-load.d/vcd-join.conf
  modprobe -a overlay br_netfilter || true # They may be built into the kernel.
  echo net.ipv4.ip_forward=1 | write /etc/sysctl.d/99-vcd-join.conf
  sysctl -qw net.ipv4.ip_forward=1
  # The kubelet refuses to start beside swap.
  if [ "$(wc -l </proc/swaps)" -gt 1 ]; then
    swapoff -a
    sed -i -E 's/^([^#]\S*\s+\S+\s+swap\s)/#\1/' /etc/fstab
  fi
}

# version_of PROGRAM prints nothing if the program is missing.
version_of() {
  case $1 in
  kubeadm) kubeadm version --output short ;;
  kubelet) kubelet --version ;;
  esac 2>/dev/null | grep -oE 'v[0-9]+\.[0-9]+\.[0-9]+(-(alpha|beta|rc)\.[0-9]+)?' | head -n 1 || true
}

minor_of() { cut -d . -f 1,2 <<<"$1"; }

# install_kubernetes PROGRAM [VERSION]. Without a version, any patch of the cluster's minor version will do.
install_kubernetes() {
  local present
  present=$(version_of "$1")
  if [ -n "${2-}" ]; then
    [ "$present" != "$2" ] || return 0
  else
    [ "$(minor_of "$present")" != "$(minor_of "$CLUSTER_VERSION")" ] || return 0
  fi
  download "dl.k8s.io/release/${2:-$CLUSTER_VERSION}/bin/linux/$arch" "$1" "$1.sha256"
  install -D -m 755 "$scratch/$1" "$bin/$1"
  hash -r
  outcome=successful
}

install_kubelet() {
  outcome="in the template"
  install_kubernetes kubelet "$KUBELET_VERSION"
  # kubeadm must be of the cluster's minor version, even for an older kubelet.
  install_kubernetes kubeadm

  if ! systemctl cat kubelet.service >/dev/null 2>&1; then
    write /etc/systemd/system/kubelet.service <<UNIT
[Unit]
Description=Kubernetes node agent
Wants=network-online.target
After=network-online.target containerd.service
StartLimitIntervalSec=0

[Service]
ExecStart=$(command -v kubelet)
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
UNIT
  fi
  # A template's own drop-in stays, unless it would start another kubelet than the one chosen above.
  local unit
  unit=$(systemctl cat kubelet.service 2>/dev/null || true)
  if [[ $unit != *kubeadm-flags.env* || $unit != *"ExecStart=$(command -v kubelet) "* ]]; then
    write /etc/systemd/system/kubelet.service.d/10-kubeadm.conf <<UNIT
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=$(command -v kubelet) --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \$KUBELET_KUBEADM_ARGS \$KUBELET_EXTRA_ARGS
UNIT
  fi
  mkdir -p /etc/kubernetes/manifests
}

install_containerd() {
  outcome="in the template"
  local name
  if ! has runc; then
    download "github.com/opencontainers/runc/releases/download/v$RUNC_VERSION" "runc.$arch" runc.sha256sum
    install -D -m 755 "$scratch/runc.$arch" $bin/runc
    outcome=successful
  fi
  if ! has containerd; then
    name=containerd-$CONTAINERD_VERSION-linux-$arch.tar.gz
    download "github.com/containerd/containerd/releases/download/v$CONTAINERD_VERSION" "$name" "$name.sha256sum"
    unpack "$name" "$bin" bin/containerd
    outcome=successful
  fi
  if ! systemctl cat containerd.service >/dev/null 2>&1; then
    write /etc/systemd/system/containerd.service <<UNIT
[Unit]
Description=containerd container runtime
After=network.target local-fs.target

[Service]
Type=notify
ExecStart=$(command -v containerd)
Restart=always
RestartSec=5
# Containers have cgroups of their own, and outlive a restart of containerd.
Delegate=yes
KillMode=process
TasksMax=infinity
OOMScoreAdjust=-999

[Install]
WantedBy=multi-user.target
UNIT
  fi

  local start=start
  if needs_containerd_settings; then
    write_containerd_settings
    start=restart
  fi
  # Pods restart without end if the kubelet and containerd disagree about cgroups, so the kubelet follows a template's own settings.
  if [ -e $containerd_settings ] && ! grep -qE '^\s*SystemdCgroup\s*=\s*true' <<<"$(containerd config dump 2>/dev/null)"; then
    echo '{"cgroupDriver": "cgroupfs"}' | write $dir/patches/kubeletconfiguration1+merge.json
  fi
  systemctl daemon-reload
  systemctl enable containerd.service kubelet.service
  systemctl $start containerd.service || fail "containerd does not start: $(containerd --version 2>&1 | tail -n 1); see journalctl -u containerd"
}

containerd_settings=/etc/containerd/config.toml

needs_containerd_settings() {
  if [ -e $containerd_settings ]; then
    # What a package brings does not suit Kubernetes: Debian's has the wrong cgroups, and Docker's has CRI switched off.
    local sum
    sum=$(md5sum <$containerd_settings)
    [[ $(dpkg-query --show --showformat='${Conffiles}' 2>/dev/null) == *" $containerd_settings ${sum%% *}"* ]]
  else
    # Flatcar's own settings, under /usr, suit Kubernetes but for the place of the pause image.
    [ "$OS" != flatcar ] || [ "$IMAGE_REPOSITORY" != registry.k8s.io ]
  fi
}

write_containerd_settings() {
  local pause
  pause=$(kubeadm config images list --image-repository "$IMAGE_REPOSITORY" --kubernetes-version "$CLUSTER_VERSION" | grep /pause:)
  [ ! -e $containerd_settings ] || mv $containerd_settings $containerd_settings.packaged
  write $containerd_settings <<SETTINGS
version = 2

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$pause"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true
SETTINGS
  if [ "$OS" = flatcar ]; then
    printf '[Service]\nEnvironment=CONTAINERD_CONFIG=%s\n' $containerd_settings | write /etc/systemd/system/containerd.service.d/10-vcd-join.conf
  fi
}

# unpack ARCHIVE FOLDER PROGRAM installs the files that lie beside the program in the archive.
# The program comes last, since it is taken for proof that all are there.
unpack() {
  local unpacked=$scratch/$1.d file
  mkdir -p "$unpacked"
  tar -xzf "$scratch/$1" -C "$unpacked"
  for file in "$(dirname "$unpacked/$3")"/*; do
    [ "$file" = "$unpacked/$3" ] || install -D -m 755 -t "$2" "$file"
  done
  sync -f "$2"
  install -D -m 755 -t "$2" "$unpacked/$3"
}

install_cni_plugins() {
  # Debian's package keeps them where neither containerd nor a network add-on looks by default.
  if [ ! -x /opt/cni/bin/loopback ] && [ -x /usr/lib/cni/loopback ]; then
    mkdir -p /opt/cni/bin
    cp -u /usr/lib/cni/* /opt/cni/bin
  fi
  if [ -x /opt/cni/bin/loopback ]; then
    outcome="in the template"
    return
  fi
  local name=cni-plugins-linux-$arch-v$CNI_VERSION.tgz
  download "github.com/containernetworking/plugins/releases/download/v$CNI_VERSION" "$name" "$name.sha256"
  unpack "$name" /opt/cni/bin loopback
}

kubeadm_join() {
  [ ! -e $dir/attempted ] || kubeadm reset --force || true
  touch $dir/attempted
  kubeadm join --config $dir/kubeadm.yaml 2>&1 | tee "$scratch/log" && return
  # A preflight error says more than kubeadm's last word on it.
  reason=$(grep -m 1 -F '[ERROR ' "$scratch/log" || grep -m 1 '^error' "$scratch/log" || tail -n 1 "$scratch/log")
  return 1
}

join_cluster() {
  retry 4 kubeadm_join
  # The token has served. Without this file, no later run does anything.
  rm $dir/bootstrap.conf
  sync
  systemctl disable vcd-join.service || true
}

[ -e $dir/bootstrap.conf ] || exit 0
scratch=$(mktemp -d -p /var/tmp)
trap finish EXIT
trap 'reason="this command failed: $BASH_COMMAND"' ERR
. $dir/settings
if [ -e /etc/vcd-proxy.env ]; then
  set -a
  . /etc/vcd-proxy.env
  set +a
fi
tell_vcd postcustomization.0-user-data.status ended
tell_vcd post_customization_script_execution_status 0

run_phase 1-system prepare_system
run_phase 2-kubelet install_kubelet
run_phase 3-containerd install_containerd
run_phase 4-cni-plugins install_cni_plugins
run_phase 5-kubeadm-join join_cluster
