//go:build external

package driver_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// The validate script itself removes Firmware and ComputePolicy, which came after 9.1 (VmSpecSection
// and SourcedCompositionItemParam in go-vcloud-director's types). No other request of ours is too new for the 9.1 schema.
var _ = Describe("VMware's schemas", Label("external"), func() {
	It("accept every request body that the driver sends", func(ctx context.Context) {
		reference := os.Getenv("VCD_REFERENCE_DIR")
		Expect(reference).NotTo(BeEmpty(), "VCD_REFERENCE_DIR must name the folder with the schemas and their validate script")

		var (
			mu   sync.Mutex
			sent []vcdsim.Exchange
		)
		observe := func(e vcdsim.Exchange) {
			mu.Lock()
			defer mu.Unlock()
			if len(e.RequestBody) > 0 {
				sent = append(sent, e)
			}
		}
		inWorld(vcdsim.Config{Observe: observe}, func(w *world) {
			w.expiringVApp()
			w.set(spec{"storagePolicy": vcdsim.FastStoragePolicy, "networkName": vcdsim.OtherNetwork, "zone": "<a&b>", "antiAffinity": "required"})
			Expect(together(names(3), w.create)).To(BeEmpty())
			Expect(w.setRules()).To(Succeed())

			w.set(spec{"vAppName": nil, "networkName": vcdsim.Network, "ipMode": "DHCP", "vGPU": "gpu", "disk": nil, "storagePolicy": nil})
			w.set(everything)
			w.set(spec{"guest": spec{"channel": "ovf"}})
			Expect(w.create("single")).To(Succeed())
			w.AddDisk("data")
			Expect(w.AttachDisk("data", "single")).To(Succeed())
			Expect(w.delete("single")).To(Succeed())
		})

		var files, routes []string
		folder := GinkgoT().TempDir()
		for i, e := range sent {
			routes = append(routes, e.Route[strings.LastIndex(strings.TrimSuffix(e.Route, "/"), "/")+1:])
			files = append(files, filepath.Join(folder, fmt.Sprintf("%d-%s.xml", i, strings.Trim(routes[i], "/"))))
			Expect(os.WriteFile(files[i], e.RequestBody, 0o600)).To(Succeed())
		}
		for _, kind := range []string{"composeVApp", "recomposeVApp", "networkConfigSection", "leaseSettingsSection", "metadata", "reconfigureVm", "virtualHardwareSection", "productSections", "vmAffinityRules", "undeploy", "detach"} {
			Expect(routes).To(ContainElement(HavePrefix(kind)))
		}
		output, err := exec.CommandContext(ctx, filepath.Join(reference, "validate"), files...).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	})
})
