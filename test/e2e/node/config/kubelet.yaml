apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
tlsCertFile: "@STATE@/pki/node.crt"
tlsPrivateKeyFile: "@STATE@/pki/node.key"
authentication:
  x509: {clientCAFile: "@STATE@/pki/ca.crt"}
clusterDNS: ["@ADDRESS@"]
clusterDomain: cluster.local
resolvConf: ""
# A renewed Secret reaches its pods within this time.
syncFrequency: 3s

# The machine is shared: manage none of its resources, and take it as it is.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: @OPEN_FILES@
volumePluginDir: /var/lib/kubelet/volumeplugins
evictionHard: {memory.available: 100Mi}
# No image could be pulled again.
imageGCHighThresholdPercent: 100
