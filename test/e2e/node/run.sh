#!/usr/bin/env bash
# run.sh COMMAND...: runs the command beside a one-node Kubernetes cluster with cert-manager.
#
# The cluster has its own network, mounts, processes and cgroups, and no route to the outside.
# It changes no setting of the machine, and ends with the command. It needs root and:
#   NODE_TOOLS    the folder that install.sh filled
#   NODE_IMAGES   a folder of image archives to load, localhost/workload:e2e among them
#   NODE_STATE    a folder to replace with the cluster's files; its log/ stays afterwards
#   CERT_MANAGER_CRDS, and etcd and certmanager on the PATH
set -euo pipefail
here=$(dirname "$(realpath "$0")")
: "${NODE_TOOLS:?}" "${NODE_IMAGES:?}" "${NODE_STATE:?}" "${CERT_MANAGER_CRDS:?}"

refuse() { echo "The one-node cluster needs $1. Set E2E_KUBECONFIG to use another cluster." >&2; exit 1; }
[ "$(id -u)" = 0 ] || refuse root
[ -d /sys/fs/cgroup/memory ] || refuse "cgroup v1"

# One new cgroup in each hierarchy, below the present one, whose limits so stay in force.
cgroups=()
while IFS=: read -r _ controllers path; do
  hierarchy=${controllers#name=}
  parent=/sys/fs/cgroup/${hierarchy:-unified}${path%/}
  if [ -d "$parent" ]; then cgroups+=("$parent/nsonboard-e2e-$$"); fi
done </proc/self/cgroup

# A cgroup can go only once the kernel has ended its last process.
remove_cgroup() {
  for _ in {1..100}; do
    [ -d "$1" ] || return 0
    find "$1" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.2
  done
  echo "Could not remove the cgroup $1." >&2
}

cluster=
finish() {
  if [ -n "$cluster" ] && kill -KILL "$cluster" 2>/dev/null; then wait "$cluster" || true; fi
  for cgroup in "${cgroups[@]}"; do remove_cgroup "$cgroup"; done
  rm -rf "${NODE_STATE:?}"/{lib,pki,kubeconfig}
}
trap finish EXIT
trap 'exit 130' INT TERM

rm -rf "${NODE_STATE:?}"/{config,lib,log,pki}
mkdir -p "$NODE_STATE"/{config,lib,log,pki}
for cgroup in "${cgroups[@]}"; do
  mkdir "$cgroup"
  # A new cpuset is empty, and takes no process until it is filled.
  for file in cpuset.cpus cpuset.mems; do
    if [ -e "$cgroup/$file" ]; then cat "$cgroup/../$file" >"$cgroup/$file"; fi
  done
done

(
  for cgroup in "${cgroups[@]}"; do echo $BASHPID >"$cgroup/cgroup.procs"; done
  libraries=$NODE_TOOLS/debian/usr/lib/$(uname -m)-linux-gnu
  # A clean environment keeps proxy settings and the user's kubeconfig out.
  exec env -i HOME="$NODE_STATE" KUBECONFIG="$NODE_STATE/kubeconfig" \
    NODE_TOOLS="$NODE_TOOLS" NODE_IMAGES="$NODE_IMAGES" NODE_STATE="$NODE_STATE" CERT_MANAGER_CRDS="$CERT_MANAGER_CRDS" \
    PATH="$NODE_TOOLS/bin:$NODE_TOOLS/conda/bin:$NODE_TOOLS/debian/usr/bin:$NODE_TOOLS/debian/usr/sbin:$PATH:/usr/sbin" \
    LD_LIBRARY_PATH="$libraries" XTABLES_LIBDIR="$libraries/xtables" \
    unshare --cgroup --ipc --mount --net --pid --uts --propagation private --mount-proc --fork --kill-child \
    "$here/init.sh" "$@"
) &
cluster=$!
status=0
wait "$cluster" || status=$?
cluster=
exit $status
