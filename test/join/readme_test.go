package join_test

import (
	"context"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

var _ = Describe("The README's file", func() {
	It("gives Nodes once its login is filled in", func(ctx context.Context) {
		readme, err := os.ReadFile("../../README.md")
		Expect(err).NotTo(HaveOccurred())
		block := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(readme)
		Expect(block).NotTo(BeNil())
		file := regexp.MustCompile(`(?m)^   `).ReplaceAllString(string(block[1]), "")

		// The sandbox's Secret has the same name, and adds the simulator's CA to this one.
		path := s.Path("nodes.yaml")
		Expect(os.WriteFile(path, []byte(strings.NewReplacer(
			"namespace: machines", "namespace: "+s.Namespace, "https://vcd.example.com", s.VCDURL,
			"username: me", "username: "+vcdsim.User, "change-me", vcdsim.Password,
		).Replace(file)), 0o600)).To(Succeed())
		Expect(s.Apply(ctx, path)).To(Succeed())

		s.AwaitRunning(2)
		Expect(s.Nodes()).To(HaveEach(HaveField("Labels", And(
			HaveKeyWithValue(corev1.LabelTopologyZone, vcdsim.VDC), HaveKeyWithValue(corev1.LabelTopologyRegion, vcdsim.Org)))))
	})
})
