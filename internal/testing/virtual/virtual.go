// Package virtual runs Ginkgo specs in virtual time, so that an hour of
// simulated VCD takes moments and no spec depends on the machine's speed.
package virtual

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// suite is the test that runs the specs. synctest needs the real *testing.T,
// which Ginkgo does not hand to them.
var suite *testing.T

// RunSpecs runs a package's specs.
func RunSpecs(t *testing.T, description string) {
	suite = t
	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, description)
}

// Run calls body in virtual time. Every goroutine that body starts must end
// once ctx does.
func Run(body func(ctx context.Context)) {
	synctest.Test(suite, func(t *testing.T) {
		defer ginkgo.GinkgoRecover()
		body(t.Context())
	})
}

// It declares a spec that runs in virtual time.
func It(text string, body func(ctx context.Context)) bool {
	return ginkgo.It(text, ginkgo.Offset(1), func() { Run(body) })
}
