apiVersion: v1
kind: ServiceAccount
metadata: { name: {{ .Release.Name }} }
{{- range $role, $namespaces := dict "release" .Values.namespaces "controller" .Values.controllerNamespaces }}
{{- range $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: {{ $.Release.Name }}-{{ $role }}, namespace: {{ . | quote }} }
rules:
  {{- if eq $role "release" }}
  - { apiGroups: [apps], resources: [deployments], verbs: [get, patch, create, delete] }
  - { apiGroups: [apps], resources: [statefulsets], verbs: [get, patch] }
  - { apiGroups: [""], resources: [pods], verbs: [list, delete] }
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  - { apiGroups: [""], resources: [events], verbs: [list] }
  - { apiGroups: [""], resources: [services], verbs: [get, create, delete] }
  - { apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, patch] }
  {{- else }}
  - { apiGroups: [argoproj.io], resources: [applications], verbs: [get, patch] }
  - { apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [get] }
  - { apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories], verbs: [patch] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: {{ $.Release.Name }}-{{ $role }}, namespace: {{ . | quote }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $.Release.Name }}-{{ $role }} }
subjects: [{ kind: ServiceAccount, name: {{ $.Release.Name }}, namespace: {{ $.Release.Namespace | quote }} }]
{{- end }}
{{- end }}
