apiVersion: apps/v1
kind: Deployment
metadata: { name: {{ .Release.Name }}-agent }
spec:
  replicas: {{ .Values.agents }}
  selector:
    matchLabels: { app: {{ .Release.Name }}-agent }
  template:
    metadata:
      labels: { app: {{ .Release.Name }}-agent }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- include "belay.podSecurity" . | nindent 6 }}
      containers:
        - name: agent
          image: {{ .Values.image | quote }}
          args: [agent]
          env:
            {{- with .Values.config.temporal }}
            - { name: TEMPORAL_ADDRESS, value: {{ .address | quote }} }
            - { name: TEMPORAL_NAMESPACE, value: {{ .namespace | quote }} }
            - { name: TEMPORAL_TLS, value: {{ ternary "true" "false" (or (not (empty .tls)) (not (empty .apiKey))) | quote }} }
            - { name: BELAY_QUEUE, value: {{ .queue | quote }} }
            {{- end }}
          {{- with .Values.agentTemporalSecret }}
          envFrom: [{ secretRef: { name: {{ . | quote }} } }]
          {{- end }}
          {{- include "belay.containerSecurity" . | nindent 10 }}
