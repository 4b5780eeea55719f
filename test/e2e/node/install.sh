#!/usr/bin/env bash
# install.sh DIR: unpacks the programs of a Kubernetes node, and Prometheus, into DIR. Debian packages are
# unpacked and not installed, so that no service starts on the machine.
set -euo pipefail
dir=$(realpath -m "${1:?usage: install.sh DIR}")
kubernetes=${KUBERNETES_VERSION:?the version of Kubernetes to install}

for program in apt-get micromamba; do
  command -v $program >/dev/null ||
    { echo "The one-node cluster needs $program. Set E2E_KUBECONFIG to use another cluster." >&2; exit 1; }
done

rm -rf "$dir"
mkdir -p "$dir/debs" "$dir/bin"
micromamba create --quiet --yes --prefix "$dir/conda" --override-channels --channel conda-forge \
  "kubernetes-server=$kubernetes" "kubernetes-node=$kubernetes" "kubernetes-client=$kubernetes" coredns=1.8.4

cd "$dir/debs"
apt-get -qq update
apt-get -qq -o APT::Sandbox::User=root download containerd runc containernetworking-plugins prometheus \
  iptables libip4tc2 libip6tc2 libxtables12 libnfnetlink0 libnetfilter-conntrack3 libnftnl11 libmnl0 libseccomp2
for package in *.deb; do dpkg --extract "$package" "$dir/debian"; done
rm -r "$dir/debs"

for name in ip{,6}tables{,-save,-restore}; do
  ln -s ../debian/usr/sbin/xtables-nft-multi "$dir/bin/$name"
done
command -v ip >/dev/null || apt-get -qq install --yes iproute2
