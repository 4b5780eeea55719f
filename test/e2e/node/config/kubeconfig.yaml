apiVersion: v1
kind: Config
current-context: e2e
contexts:
  - name: e2e
    context: {cluster: e2e, user: admin}
clusters:
  - name: e2e
    cluster:
      server: https://@ADDRESS@:6443
      certificate-authority: "@STATE@/pki/ca.crt"
users:
  - name: admin
    user:
      client-certificate: "@STATE@/pki/admin.crt"
      client-key: "@STATE@/pki/admin.key"
