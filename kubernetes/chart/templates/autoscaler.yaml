{{- if and (include "vcd.autoscaler.enabled" .) (not .Values.target.rightsOnly) }}
{{- $autoscaler := .Values.autoscaler }}
{{- $remote := include "vcd.remote" . }}
{{- if eq .Values.target.mode "none" }}
{{- fail "autoscaler.enabled needs a cluster to serve, but target.mode is none" }}
{{- end }}
{{- if ne .Values.name "machine-controller-manager" }}
{{- fail (printf "the autoscaler works only while a Deployment named machine-controller-manager is available, but name is %q; leave name at its default" .Values.name) }}
{{- end }}
{{- if not $autoscaler.pools }}
{{- fail "set autoscaler.pools to the MachineDeployments that it may scale, such as [{name: workers, min: 1, max: 5}]" }}
{{- end }}
{{- $seen := list }}
{{- range $autoscaler.pools }}
{{- if gt (int .min) (int .max) }}
{{- fail (printf "autoscaler.pools gives %s a min of %d, which is above its max of %d" .name (int .min) (int .max)) }}
{{- end }}
{{- if has .name $seen }}
{{- fail (printf "autoscaler.pools names %s twice; remove one of the entries" .name) }}
{{- end }}
{{- $seen = append $seen .name }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "vcd.autoscaler.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "vcd.autoscaler.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "vcd.autoscaler.selector" . | nindent 8 }}
        {{- include "vcd.otherPodLabels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      # It reaches the MachineDeployments as this account, and in the mode `local` also the Nodes.
      serviceAccountName: {{ $autoscaler.name | quote }}
      terminationGracePeriodSeconds: 5
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      {{- include "vcd.tolerations" . | nindent 6 }}
      affinity:
        {{- include "vcd.affinity" . | nindent 8 }}
      securityContext:
        {{- include "vcd.podSecurityContext" . | nindent 8 }}
      containers:
        - name: cluster-autoscaler
          image: {{ required "set autoscaler.image to Gardener's cluster-autoscaler of the target cluster's minor version; see docs/autoscaling.md" $autoscaler.image | quote }}
          command: [./cluster-autoscaler]
          args:
            - --cloud-provider=mcm
            - --address=:8085
            {{- if $remote }}
            - --kubeconfig={{ include "vcd.targetDir" . }}/kubeconfig
            {{- end }}
            {{- range $autoscaler.pools }}
            - --nodes={{ int .min }}:{{ int .max }}:{{ $.Release.Namespace }}.{{ .name }}
            {{- end }}
            # Under Gardener the Worker's controller raises a pool to its minimum. Here nothing else would.
            - --enforce-node-group-min-size=true
            # By its own default, it would give a Machine up five minutes before MCM does.
            - --max-node-provision-time=20m
            - --expander=least-waste
            - --balance-similar-node-groups=true
            - --v=2
            {{- range $autoscaler.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: CONTROL_NAMESPACE, value: {{ .Release.Namespace | quote }} }
            {{- if $remote }}
            # Its provider for MCM reads the Nodes by this variable, and not by the flag.
            - {name: TARGET_KUBECONFIG, value: {{ include "vcd.targetDir" . }}/kubeconfig}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8085}
          livenessProbe:
            httpGet: {path: /health-check, port: metrics}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources: {{ toJson $autoscaler.resources }}
          securityContext:
            {{- include "vcd.securityContext" . | nindent 12 }}
      {{- if $remote }}
          volumeMounts:
            - {name: target, mountPath: {{ include "vcd.targetDir" . }}, readOnly: true}
      volumes:
        {{- include "vcd.ownTargetVolume" (list . "autoscaler") | nindent 8 }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "vcd.autoscaler.metadata" . | nindent 2 }}
  {{- include "vcd.scrapeAnnotations" (list . 8085) }}
spec:
  clusterIP: None
  selector:
    {{- include "vcd.autoscaler.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8085}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "vcd.autoscaler.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "vcd.autoscaler.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      {{- include "vcd.programLabel" "autoscaler" | nindent 6 }}
{{- end }}
{{- end }}
