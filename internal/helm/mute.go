package helm

import (
	"io"
	"log"
	"runtime"
	"strings"
)

// muteHelm drops what Helm prints through the standard logger, which no setting turns off, and
// which quotes values that do not fit the chart's. Everybody else's lines pass as before.
func muteHelm() {
	if _, muted := log.Writer().(withoutHelm); !muted {
		log.SetOutput(withoutHelm{log.Writer()})
	}
}

type withoutHelm struct{ io.Writer }

func (w withoutHelm) Write(line []byte) (int, error) {
	if calledByHelm() {
		return len(line), nil
	}
	return w.Writer.Write(line)
}

func calledByHelm() bool {
	var callers [8]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for {
		frame, more := frames.Next()
		if strings.HasPrefix(frame.Function, "helm.sh/helm/") {
			return true
		}
		if !more {
			return false
		}
	}
}
