package operator_test

import (
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// findings maps each check of the first class to "result: message".
func findings(o outcome) map[string]string {
	GinkgoHelper()
	all := map[string]string{}
	for _, f := range decoded[struct {
		Classes []struct{ Findings []driver.Finding }
	}](o).Classes[0].Findings {
		if f.Result != driver.Pass {
			Expect(f.Advice).NotTo(BeEmpty(), f.Check)
		}
		all[f.Check] = string(f.Result) + ": " + f.Message
	}
	return all
}

func fails(parts ...string) OmegaMatcher { return And(HavePrefix("fail"), shoot.Containing(parts...)) }
func warns(parts ...string) OmegaMatcher { return And(HavePrefix("warn"), shoot.Containing(parts...)) }

func sample(name string) string { return string(must(os.ReadFile(must(s.Sample(name))))) }
func secretText() string        { return string(must(os.ReadFile(s.Path(sandbox.SecretFile)))) }

var _ = Describe("check", func() {
	// edited checks the sample class and the sandbox's Secret, from standard input, after replacing some of their text.
	edited := func(ctx context.Context, replacements ...string) outcome {
		GinkgoHelper()
		return run(ctx, strings.NewReplacer(replacements...).Replace(sample("machine-class.yaml")+"---\n"+secretText()), "check", "-f", "-", "-o", "json")
	}

	It("passes the samples on a healthy VCD", func(ctx context.Context) {
		o := edited(ctx)
		Expect(o.Status).To(BeZero())
		Expect(findings(o)).To(And(HaveEach(HavePrefix("pass")), HaveLen(18)))

		windows := "\ufeff" + strings.NewReplacer("\n", "\r\n", "name: vcd-small", "name: vcd-full").Replace(
			sample("machine-deployment.yaml")+"---\nkind: Secret\nmetadata: {name: unrelated}\nsops: {}\n---\n"+sample("machine-class-full.yaml"))
		Expect(run(ctx, windows, "check", "-f", s.Path(sandbox.SecretFile), "-f", "-")).To(exits(0, "MachineClass shoot--dev--vcd/vcd-full: pass", "PASS  login"))
	})

	It("reports all faults in one run, in the words of a create", func(ctx context.Context) {
		s.VCD.Revoke(vcdsim.RightExtraConfig)
		DeferCleanup(s.VCD.Grant, vcdsim.RightExtraConfig)
		s.AddClass("wrong", shoot.Spec{"ram": 8, "vAppTemplateName": "debian", "networkName": "lan", "sizingPolicy": "huge", "vAppName": nil})
		s.AddMachine("stuck", "wrong")

		o := inCluster(ctx, "check", "-o", "json")
		Expect(o.Status).To(Equal(1))
		found := findings(o)
		Expect(found).To(MatchKeys(IgnoreExtras, Keys{
			"spec": fails("8Gi"), "login": HavePrefix("pass"), "template": fails(vcdsim.NextTemplate), "networks": fails(vcdsim.OtherNetwork),
			"policies": fails(vcdsim.SizingPolicy), "rights": fails("Allow All Extra Config"), "cpi and csi": warns("vApp of its own"),
		}))
		for _, check := range []string{"spec", "template", "networks", "policies"} {
			Eventually(s.Machine("stuck")).Should(shoot.Saying(strings.TrimPrefix(found[check], "fail: ")))
		}
	})

	It("tells apart what keeps it from VCD", func(ctx context.Context) {
		Expect(findings(edited(ctx, "caBundle:", "unused:"))).To(And(HaveKeyWithValue("tls", fails("not trusted")), Not(HaveKey("login"))))
		Expect(findings(edited(ctx, "caBundle:", "insecure: 'true'\n  unused:"))).To(HaveKeyWithValue("tls", warns("not verified")))
		Expect(findings(edited(ctx, "username: "+vcdsim.User, "username: nobody"))).To(HaveKeyWithValue("login", fails("Authentication failed")))
		Expect(findings(edited(ctx, "vdc: workers\n", "vdc: west\n"))).To(MatchKeys(IgnoreExtras, Keys{"vdc": fails(vcdsim.OtherVDC), "template": HavePrefix("pass")}))
		Expect(findings(edited(ctx, "userData:", "userdata:"))).To(HaveKeyWithValue("user data", fails("missing")))

		Expect(s.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Refuse, Status: http.StatusOK, Body: "<SupportedVersions><VersionInfo><Version>36.0</Version></VersionInfo></SupportedVersions>"})).To(Succeed())
		Expect(findings(edited(ctx))).To(MatchKeys(IgnoreExtras, Keys{"tls": HavePrefix("pass"), "api version": fails("10.4")}))
		s.VCD.ClearFaults()
		Expect(s.VCD.AddFault(vcdsim.Fault{Effect: vcdsim.Refuse, Status: http.StatusServiceUnavailable, Body: "<html>Maintenance</html>"})).To(Succeed())
		Expect(edited(ctx)).To(exits(1, "Maintenance"))
	})

	It("says whether the surge of a new image fits, and warns of a lease and of rights it cannot read", func(ctx context.Context) {
		s.VCD.AddNetwork(vcdsim.NetworkConfig{Name: "tight", PoolSize: 2})
		s.VCD.SetMaxLease(time.Hour)
		s.VCD.Revoke(vcdsim.RightViewRoles)
		DeferCleanup(func() {
			s.VCD.SetMaxLease(0)
			s.VCD.SetQuota(vcdsim.Quota{})
			s.VCD.Grant(vcdsim.RightViewRoles)
		})
		s.AddClass(shoot.ClassName, shoot.Spec{"networkName": "tight"})
		s.AddPool("pool", shoot.ClassName, 1)
		s.AwaitRunning(1)
		s.VCD.SetQuota(vcdsim.Quota{CPUs: 7})

		// The edits are in files, and all else is in the cluster.
		edits := strings.NewReplacer(vcdsim.Template, vcdsim.NextTemplate, "networkName: nodes", "networkName: tight", "name: vcd-small", "name: vcd-next",
			"name: workers", "name: pool", "replicas: 3", "replicas: 1", "maxSurge: 1", "maxSurge: 2")
		next := func(files string) map[string]string {
			return findings(run(ctx, edits.Replace(files), "check", "-f", "-", "-o", "json", "--kubeconfig", s.Path(sandbox.ControlKubeconfig)))
		}
		Expect(next(sample("machine-class.yaml"))).To(HaveKeyWithValue("pools", warns("only one machine")))
		Expect(next(sample("machine-class.yaml") + "---\n" + sample("machine-deployment.yaml"))).To(MatchKeys(IgnoreExtras, Keys{
			"template": ContainSubstring(vcdsim.NextTemplate), "addresses": warns("room for 1 more machines where 2 may be needed"),
			"quota": fails("cpu: 3 free, and each takes 4"), "lease": warns("1h0m0s"), "rights": warns("cannot be read"),
		}))
	})

	It("fails files that would not work once applied", func(ctx context.Context) {
		Expect(findings(edited(ctx, "nodeTemplate:", "nodeTemplte:"))).To(HaveKeyWithValue("manifest", fails(`unknown field "nodeTemplte"`)))
		Expect(findings(edited(ctx, "stringData:", "stringdata:"))).To(MatchKeys(IgnoreExtras, Keys{"manifest": fails("stringdata"), "secret": HavePrefix("fail")}))
		elsewhere := sample("machine-class.yaml") + "---\n" + strings.Replace(secretText(), "namespace: "+s.Namespace, "namespace: other", 1)
		Expect(run(ctx, elsewhere, "check", "-f", "-")).To(exits(1, `in namespace "other"`))
	})

	It("asks nothing of VCD when offline, and needs no Secret then", func(ctx context.Context) {
		before := s.VCD.Stats().Requests
		Expect(run(ctx, sample("machine-class.yaml"), "check", "--offline", "-f", "-")).To(exits(0, "PASS  spec", "not checked"))
		Expect(run(ctx, strings.Replace(sample("machine-class.yaml"), "vCPU:", "cpus:", 1), "check", "--offline", "-f", "-", "-f", s.Path(sandbox.SecretFile))).
			To(exits(1, `did you mean "vCPU"`, "To do: edit the class", "PASS  user data"))
		Expect(run(ctx, sample("machine-class.yaml"), "check", "-f", "-")).To(exits(1, `Secret "vcd" is in none of the files`))
		Expect(s.VCD.Stats().Requests).To(Equal(before))
	})

	It("exits with 2 on input that it cannot use", func(ctx context.Context) {
		Expect(run(ctx, "", "chek")).To(exits(2, "no command", "capacity"))
		Expect(run(ctx, "", "check", "-f", "missing.yaml")).To(exits(2, "missing.yaml"))
		Expect(run(ctx, "a: [", "vms", "-f", "-")).To(exits(2, "standard input: line 1"))
		Expect(run(ctx, secretText(), "capacity", "-f", "-")).To(exits(2, "no MachineClass"))
		Expect(run(ctx, sample("machine-class.yaml"), "check", "-f", "-", "large")).To(exits(2, "there are vcd-small"))
		Expect(run(ctx, "", "check", "-f", "-", "-o", "yaml")).To(exits(2, "table or json"))
		Expect(inCluster(ctx, "vms", "-n", "empty")).To(exits(2, `no MachineClass in namespace "empty"`))
		Expect(run(ctx, "", "vms", "--help")).To(exits(0, "--filename", "--context"))
	})
})
