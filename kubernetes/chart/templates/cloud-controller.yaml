{{- if and (include "vcd.cloud.enabled" .) (not .Values.target.rightsOnly) }}
{{- $cloud := .Values.cloudController }}
{{- $local := eq .Values.target.mode "local" }}
{{- $hostNetwork := and $local $cloud.hostNetwork }}
{{- if eq .Values.target.mode "none" }}
{{- fail "cloudController.enabled needs a cluster to serve, but target.mode is none" }}
{{- end }}
{{- $_ := required "set cloudController.config.cluster to the providerSpec.cluster of your classes" $cloud.config.cluster }}
{{- $defaults := dict "apiVersion" "vcd.gardener.cloud/v1alpha1" "kind" "CloudControllerConfig" "namespace" .Release.Namespace }}
{{- $config := merge (deepCopy $cloud.config) $defaults | toYaml }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "vcd.cloud.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "vcd.cloud.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $hostNetwork }}
  # The pod holds a port of its host, and a new cluster has only one host.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "vcd.cloud.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "vcd.cloud.selector" . | nindent 8 }}
        {{- include "vcd.otherPodLabels" . | nindent 8 }}
      # The configuration is read at the start, so a change must replace the pod.
      annotations: {{ merge (dict "checksum/config" (sha256sum $config)) .Values.podAnnotations | toJson }}
    spec:
      {{- if $local }}
      serviceAccountName: {{ $cloud.name | quote }}
      {{- else }}
      # It needs nothing of the cluster that it runs in.
      automountServiceAccountToken: false
      {{- end }}
      {{- if $hostNetwork }}
      # The network plugin and the cluster's DNS may be waiting for the Nodes that this pod initializes.
      hostNetwork: true
      dnsPolicy: Default
      {{- end }}
      terminationGracePeriodSeconds: 5
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      {{- $tolerations := .Values.tolerations }}
      {{- if $local }}
      {{- $keys := list "node.cloudprovider.kubernetes.io/uninitialized" "node.kubernetes.io/not-ready" }}
      {{- if .Values.preferControlPlane }}
      {{- $keys = append $keys "node-role.kubernetes.io/control-plane" }}
      {{- end }}
      {{- range $keys }}
      {{- $tolerations = append $tolerations (dict "key" . "operator" "Exists" "effect" "NoSchedule") }}
      {{- end }}
      {{- end }}
      tolerations: {{ toJson $tolerations }}
      affinity:
        {{- include "vcd.affinity" . | nindent 8 }}
      securityContext:
        {{- include "vcd.podSecurityContext" . | nindent 8 }}
      containers:
        - name: cloud-controller
          image: {{ .Values.controller.image | quote }}
          command: [/cloud-controller]
          args:
            - --cloud-config=/etc/vcd/config/config.yaml
            - --vcd-credentials=/etc/vcd/credentials
            {{- if not $local }}
            - --kubeconfig={{ include "vcd.targetDir" . }}/kubeconfig
            {{- end }}
            - --v=2
            {{- range $cloud.args }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 10258}
          livenessProbe:
            httpGet:
              {{- if $hostNetwork }}
              # An uninitialized Node may have no address yet, and then neither has the pod.
              host: 127.0.0.1
              {{- end }}
              path: /healthz
              port: metrics
              scheme: HTTPS
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources: {{ toJson $cloud.resources }}
          securityContext:
            {{- include "vcd.securityContext" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/vcd/config, readOnly: true}
            - {name: credentials, mountPath: /etc/vcd/credentials, readOnly: true}
            {{- if not $local }}
            - {name: target, mountPath: {{ include "vcd.targetDir" . }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $cloud.name | quote }} } }
        - {name: credentials, secret: {secretName: {{ required "set cloudController.secretName to the Secret with VCD's address and login" $cloud.secretName | quote }} } }
        {{- if not $local }}
        {{- include "vcd.ownTargetVolume" (list . "cloudController") | nindent 8 }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "vcd.cloud.metadata" . | nindent 2 }}
  {{- include "vcd.scrapeAnnotations" (list . 10258) }}
spec:
  clusterIP: None
  selector:
    {{- include "vcd.cloud.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 10258}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "vcd.cloud.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "vcd.cloud.selector" . | nindent 6 }}
  endpoints:
    # The program signs its own certificate at each start. The scrape carries no token.
    - port: metrics
      scheme: https
      tlsConfig: {insecureSkipVerify: true}
      {{- include "vcd.programLabel" "cloud-controller" | nindent 6 }}
{{- end }}
{{- end }}
