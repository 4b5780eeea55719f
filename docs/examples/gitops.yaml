# GitOps: a Vault role first, and then an Argo CD AppProject confined to the namespace.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: gitops}
spec:
  namespaceSelector: {matchLabels: {example.com/gitops: 'true'}}
  parameters:
    - {name: repo, annotation: example.com/repo, pattern: '^https://git\.example\.com/[a-z0-9/_-]+$'}
  hooks:
    - name: vault
      url: https://vault-onboarder.platform.svc/namespaces
      secretRef: {name: vault-hook}
  resources:
    - manifest:
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: app
          annotations: {example.com/vault-role: '${hooks.vault.role}'}
    - manifest:
        apiVersion: argoproj.io/v1alpha1
        kind: AppProject
        metadata: {name: 'tenant-${ns.name}', namespace: argocd}
        spec:
          sourceRepos: ['${params.repo}']
          destinations: [{server: 'https://kubernetes.default.svc', namespace: '${ns.name}'}]
