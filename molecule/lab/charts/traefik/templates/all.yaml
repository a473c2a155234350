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
    matchLabels: {app.kubernetes.io/name: traefik}
  template:
    metadata:
      labels: {app.kubernetes.io/name: traefik}
    spec:
      serviceAccountName: traefik
      containers:
        - name: traefik
          image: docker.io/library/traefik:{{ .Chart.AppVersion }}
          args:
            - --entryPoints.web.address=:8000
            - --entryPoints.traefik.address=:8080
            - --ping
            - --providers.kubernetesingress
            - --global.checkNewVersion={{ .Values.global.checkNewVersion }}
          ports:
            - {name: web, containerPort: 8000, hostPort: {{ .Values.ports.web.hostPort }}}
            - {name: traefik, containerPort: 8080}
          readinessProbe: {httpGet: {path: /ping, port: traefik}, periodSeconds: 2}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ .Values.ingressClass.name }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: {{ quote .Values.ingressClass.isDefaultClass }}
spec:
  controller: traefik.io/ingress-controller
