apiVersion: v1
kind: ServiceAccount
metadata:
  name: traefik
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: traefik
rules:
  - apiGroups: ["", discovery.k8s.io, networking.k8s.io]
    resources: [nodes, secrets, services, endpointslices, ingresses, ingressclasses]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: traefik
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: traefik}
subjects: [{kind: ServiceAccount, name: traefik, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: {{ .Values.deployment.kind }}
metadata:
  name: traefik
spec:
  updateStrategy: {{ toJson .Values.updateStrategy }}
  selector:
    matchLabels: {app: traefik}
  template:
    metadata:
      labels: {app: traefik}
    spec:
      serviceAccountName: traefik
      containers:
        - name: traefik
          image: {{ .Values.image.registry }}/{{ .Values.image.repository }}:{{ .Values.image.tag }}
          args:
            - --entryPoints.web.address=:8000
            - --providers.kubernetesingress
            - --global.checkNewVersion={{ .Values.global.checkNewVersion }}
          ports: [{containerPort: 8000, hostPort: {{ .Values.ports.web.hostPort }}}]
          readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 2}
