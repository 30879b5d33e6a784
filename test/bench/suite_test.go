// Package bench_test is the benchmark. Its specs print rows for hack/bench.sh and
// judge no time. Without the build tag bench, only the counts of requests run, as gates.
package bench_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/servicetest"
)

func TestBench(t *testing.T) {
	SetDefaultEventuallyTimeout(15 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	servicetest.RunSpecs(t, "Benchmark")
}

// row is one line of the table.
type row struct {
	work, ours, baseline, limit, ratio, requests string
}

func (r row) print() {
	fmt.Printf("\nROW|%s|%s|%s|%s|%s|%s\n", r.work, r.ours, r.baseline, r.limit, r.ratio, r.requests)
}

func seconds(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.0f s", d.Seconds())
}

func must[T any](value T, err error) T {
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return value
}
