#!/usr/bin/env bash
# The first process in the namespaces that run.sh makes. When it exits, the kernel ends the rest.
set -euo pipefail
[ $$ = 1 ] || { echo "Start the cluster with run.sh." >&2; exit 1; }
here=$(dirname "$(realpath "$0")")
address=10.244.0.1 service_range=10.96.0.0/24 api_service=10.96.0.1
pki=$NODE_STATE/pki config=$NODE_STATE/config logs=$NODE_STATE/log

# start PROGRAM ARG...: runs it in the background, with a log of its own.
start() { "$@" >"$logs/$1.log" 2>&1 & }

# await COMMAND...: polls until it succeeds.
await() {
  local deadline=$((SECONDS + 240))
  until "$@" >"$logs/await.log" 2>&1; do
    if ((SECONDS > deadline)); then
      echo "Gave up waiting for: $*. The logs are in $logs." >&2
      cat "$logs/await.log" >&2
      exit 1
    fi
    sleep 0.5
  done
}

mount_private_folders() {
  mount --no-mtab -t tmpfs tmpfs /run
  mount --bind "$NODE_STATE/lib" /var/lib
  mount --bind "$logs" /var/log
  umount --recursive /sys
  mount -t sysfs -o ro sysfs /sys
}

# Mounted from inside the cgroup namespace, a hierarchy shows only the cluster's own subtree.
mount_cgroups() {
  local controllers folder
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    folder=/sys/fs/cgroup/${controllers#name=}
    case $controllers in
    '') mount --mkdir -t cgroup2 cgroup2 "${folder}unified" ;;
    name=*) mount --mkdir -t cgroup -o "none,$controllers" cgroup "$folder" ;;
    *) mount --mkdir -t cgroup -o "$controllers" cgroup "$folder" ;;
    esac
  done </proc/self/cgroup
}

# Only net.* belongs to a namespace, so the other kernel settings become read-only. The kubelet
# would set six of them, and is shown files that already hold the values it wants.
protect_kernel_settings() {
  local setting value file
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  while read -r setting value; do
    file=$(mktemp -p /run)
    echo "$value" >"$file"
    mount --bind -o ro "$file" "/proc/sys/$setting"
  done <"$here/config/kubelet-sysctls"
}

make_network() {
  hostname node
  ip link set lo up
  # A fixed MAC address, or the bridge would change it as pods come and go.
  ip link add pods address 02:00:00:00:00:01 type bridge
  ip address add $address/24 dev pods
  ip link set pods up
  ip route add $service_range dev pods
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
}

# certificate NAME SUBJECT [OPTION...]
certificate() {
  openssl req -x509 -days 1 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
    -keyout "$pki/$1.key" -out "$pki/$1.crt" -subj "$2" "${@:3}" 2>>"$logs/openssl.log"
}

write_config() {
  local signed=(-CA "$pki/ca.crt" -CAkey "$pki/ca.key" -addext basicConstraints=CA:FALSE) file
  certificate ca /CN=e2e
  certificate accounts /CN=accounts
  certificate admin /O=system:masters/CN=admin "${signed[@]}"
  certificate node /CN=node "${signed[@]}" -addext "subjectAltName=IP:$address,IP:$api_service"
  for file in "$here"/config/*; do
    sed -e "s|@STATE@|$NODE_STATE|" -e "s|@TOOLS@|$NODE_TOOLS|" -e "s|@ADDRESS@|$address|" \
      -e "s|@OPEN_FILES@|$(ulimit -Hn)|" "$file" >"$config/${file##*/}"
  done
  install -m 600 "$config/kubeconfig.yaml" "$KUBECONFIG"
}

start_control_plane() {
  start etcd --data-dir /run/etcd
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --bind-address $address --advertise-address $address --service-cluster-ip-range $service_range \
    --authorization-mode RBAC --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --client-ca-file "$pki/ca.crt" --tls-cert-file "$pki/node.crt" --tls-private-key-file "$pki/node.key" \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$pki/accounts.crt" --service-account-signing-key-file "$pki/accounts.key" \
    --kubelet-preferred-address-types InternalIP --kubelet-certificate-authority "$pki/ca.crt" \
    --kubelet-client-certificate "$pki/admin.crt" --kubelet-client-key "$pki/admin.key"
  await kubectl get --raw /readyz
  start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --kube-api-qps 200 --kube-api-burst 400 --node-monitor-grace-period 5m \
    --root-ca-file "$pki/ca.crt" --service-account-private-key-file "$pki/accounts.key" \
    --flex-volume-plugin-dir /var/lib/kubelet/volumeplugins
  start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
}

start_node() {
  local archive
  start containerd --config "$config/containerd.toml"
  await ctr version
  for archive in "$NODE_IMAGES"/*.tar; do
    ctr --namespace k8s.io images import "$archive" >>"$logs/images.log"
  done
  start kubelet --config "$config/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip $address
  await kubectl wait --for condition=Ready node/node
  start kube-proxy --config "$config/kube-proxy.yaml"
  start coredns -conf "$config/Corefile"
  await kubectl get serviceaccount/default configmap/kube-root-ca.crt
  await kubectl --server https://$api_service --request-timeout 2s get --raw /readyz
}

start_cert_manager() {
  kubectl create --filename "$CERT_MANAGER_CRDS" >"$logs/crds.log"
  await kubectl wait --for condition=Established --filename "$CERT_MANAGER_CRDS"
  start certmanager
}

mount_private_folders
mount_cgroups
protect_kernel_settings
# Pods need shared mounts. These peer groups are new, so nothing reaches the machine.
mount --make-rshared /
make_network
write_config
start_control_plane
start_node
start_cert_manager
echo "The one-node cluster is up after $SECONDS s. Its logs are in $logs."
"$@"
