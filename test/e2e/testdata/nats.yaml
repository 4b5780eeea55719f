# A NATS server that wants both a client certificate and a token, and a CA of the user's own.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: company-root, namespace: nsonboard}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: company, namespace: nsonboard}
spec: {isCA: true, commonName: company, secretName: company, issuerRef: {name: company-root}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: company, namespace: nsonboard}
spec: {ca: {secretName: company}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: nats-server, namespace: nsonboard}
spec: {dnsNames: [nats.nsonboard.svc], usages: [server auth], secretName: nats-server, issuerRef: {name: company}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: nats-client, namespace: nsonboard}
spec: {commonName: nsonboard, usages: [client auth], secretName: nats-client, issuerRef: {name: company}}
---
apiVersion: v1
kind: Secret
metadata: {name: nats-token, namespace: nsonboard}
stringData: {token: for-tests-only}
---
apiVersion: v1
kind: Service
metadata: {name: nats, namespace: nsonboard}
spec:
  selector: {app: nats}
  ports: [{port: 4222}]
---
apiVersion: v1
kind: Pod
metadata: {name: nats, namespace: nsonboard, labels: {app: nats}}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: nats
      image: ${nats-server}
      args:
        - --jetstream
        - --store_dir=/tmp
        - --auth=for-tests-only
        - --tlsverify
        - --tlscacert=/tls/ca.crt
        - --tlscert=/tls/tls.crt
        - --tlskey=/tls/tls.key
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      readinessProbe: {tcpSocket: {port: 4222}, periodSeconds: 2, timeoutSeconds: 5}
      volumeMounts: [{name: tls, mountPath: /tls}]
  volumes: [{name: tls, secret: {secretName: nats-server}}]
