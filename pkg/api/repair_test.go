package api_test

import (
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

var _ = DescribeTable("The key repair",
	func(text string, want api.Repair) {
		Expect(decodeSpec(minimalSpec + "repair: " + text)).To(HaveField("Repair", want))
	},
	Entry(nil, "", api.Repair{}),
	Entry(nil, "false", api.Repair{Enabled: new(false)}),
	Entry(nil, `"True"`, api.Repair{Enabled: new(true)}),
	Entry(nil, `{ResetAfter: 5 M, attempts: "3", failOnBootError: true}`, api.Repair{ResetAfter: new(5 * time.Minute), Attempts: new(3), FailOnBootError: true}),
)

var _ = DescribeTable("A wrong key repair",
	func(text, want string) {
		Expect(errorOf(decodeSpec(minimalSpec + "repair: " + text))).To(MatchError(ContainSubstring(want)))
	},
	Entry(nil, "{resetAfter: 180}", "repair.resetAfter"),
	Entry(nil, "{attempts: 11}", "repair.attempts"),
	Entry(nil, "{atempts: 1}", "attempts"),
	Entry(nil, "sometimes", "repair"),
)

var _ = DescribeTable("A pause",
	func(until string, want OmegaMatcher) {
		class := &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{api.AnnotationPausedUntil: until}}}
		Expect(api.Paused(class)).To(want)
	},
	Entry("is off when blank", "", Succeed()),
	Entry("expires", "2001-01-01T00:00:00Z", Succeed()),
	Entry("takes a time as people write it", "2999-01-01 02:00:00+02:00", MatchError(HaveSuffix("until 2999-01-01T00:00:00Z"))),
	Entry("has no end if it holds no time", "tomorrow", MatchError(ContainSubstring("without an end"))),
)
