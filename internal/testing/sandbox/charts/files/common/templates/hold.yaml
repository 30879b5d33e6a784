{{- if .Values.hold }}
# For as long as nothing completes this Job, Helm stays in mid-install or mid-upgrade.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-hold
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: hold
          image: sandbox.invalid/hold
{{- end }}
