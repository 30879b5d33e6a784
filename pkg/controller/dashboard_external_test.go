//go:build external

package controller

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Prometheus", Label("promtool"), func() {
	It("parses every query of the dashboard", func(ctx context.Context) {
		rules := "groups:\n- name: dashboard\n  rules:\n"
		for i, q := range dashboardQueries() {
			rules += fmt.Sprintf("  - {record: panel%d, expr: %q}\n", i, strings.ReplaceAll(q.Expr, "$__rate_interval", "5m"))
		}
		file := filepath.Join(GinkgoT().TempDir(), "rules.yaml")
		Expect(os.WriteFile(file, []byte(rules), 0o600)).To(Succeed())
		output, err := exec.CommandContext(ctx, "promtool", "check", "rules", file).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	})
})
