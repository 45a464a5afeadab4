# Gives each pod a name, from the moment that it has an address.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "flott.selector" . | nindent 4 }}
---
# The first pod shows the whole job.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    {{- include "flott.selector" . | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ .Release.Name }}-0
  ports:
    - name: web
      port: {{ include "flott.webPort" . }}
      targetPort: web
