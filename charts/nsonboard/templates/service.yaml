apiVersion: v1
kind: Service
metadata:
  name: nsonboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  selector: {{- include "nsonboard.serverSelector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook, appProtocol: https}
    - {name: metrics, port: 8080, targetPort: metrics, appProtocol: http}
