package lifecycle

import "k8s.io/klog/v2"

// Redactor is the filter that RedactLogs installs.
var Redactor klog.LogFilter = redactor{}
