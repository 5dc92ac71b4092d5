{{- if not .Values.config.ledger }}{{ fail "A pod keeps no files, so the ledger must be on Postgres. Set config.ledger." }}{{ end }}
{{- if not .Values.config.origin }}{{ fail "Belay listens beyond loopback only behind TLS. Set config.origin." }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ .Release.Name }} }
data:
  belay.yaml: {{ set (deepCopy .Values.config) "agents" 0 | toYaml | quote }}
  policy.yaml: {{ .Values.policy | toYaml | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: {{ .Release.Name }}-supervisor }
spec:
  replicas: {{ .Values.supervisors }}
  # A new pod is never ready while an old one holds the lock.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: {{ .Release.Name }}-supervisor }
  template:
    metadata:
      labels: { app: {{ .Release.Name }}-supervisor }
      annotations: { settings: {{ list .Values.config .Values.policy | toYaml | sha256sum | quote }} }
    spec:
      serviceAccountName: {{ .Release.Name }}
      {{- include "belay.podSecurity" . | nindent 6 }}
      containers:
        - name: supervisor
          image: {{ .Values.image | quote }}
          args: [up, --host, 0.0.0.0, --port, "8080"]
          workingDir: /home/node
          envFrom: [{ secretRef: { name: {{ .Values.secret | quote }} } }]
          ports: [{ name: http, containerPort: 8080 }]
          # Not /healthz: the kill switch must stay reachable while Temporal is down.
          readinessProbe: { tcpSocket: { port: http } }
          {{- include "belay.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: home, mountPath: /home/node }
            - { name: tmp, mountPath: /tmp }
            - { name: settings, mountPath: /home/node/belay.yaml, subPath: belay.yaml, readOnly: true }
            - { name: settings, mountPath: /home/node/policy.yaml, subPath: policy.yaml, readOnly: true }
            {{- if .Values.files }}
            - { name: files, mountPath: /etc/belay, readOnly: true }
            {{- end }}
      volumes:
        {{- with .Values.files }}
        - { name: files, secret: { secretName: {{ . | quote }}, defaultMode: 0440 } }
        {{- end }}
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - { name: settings, configMap: { name: {{ .Release.Name }} } }
---
apiVersion: v1
kind: Service
metadata: { name: {{ .Release.Name }} }
spec:
  selector: { app: {{ .Release.Name }}-supervisor }
  ports: [{ name: http, port: 80, targetPort: http }]
