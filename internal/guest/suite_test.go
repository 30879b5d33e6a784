package guest_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"net/netip"
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/spi"
)

func TestGuest(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Guest")
}

const token = "abcdef.0123456789abcdef"

func must[T any](value T, err error) T {
	ExpectWithOffset(1, err).NotTo(HaveOccurred())
	return value
}

// configOf returns the config of a Machine named worker, whose class has these further keys.
func configOf(keys, userData string) guest.Config {
	GinkgoHelper()
	class := &v1alpha1.MachineClass{Provider: "VCD"}
	class.ProviderSpec.Raw = must(yaml.YAMLToJSON([]byte("cluster: dev\ncatalogName: c\nvAppTemplateName: t\nnetworkName: nodes\n" + keys)))
	return guest.Config{Spec: must(api.DecodeProviderSpecFromMachineClass(class)), UserData: []byte(userData), Hostname: "worker", BootstrapToken: token}
}

// sent returns the user data that reaches a guest by guestinfo.
func sent(config guest.Config) string {
	GinkgoHelper()
	vm := &spi.VM{ID: "id", NICs: []spi.NIC{{Network: "nodes", MAC: "00:50:56:01:02:03", Address: netip.MustParseAddr("10.0.0.5")}}}
	subnets := map[string][]spi.Subnet{"nodes": {{Prefix: netip.MustParsePrefix("10.0.0.0/24"), Gateway: netip.MustParseAddr("10.0.0.1")}}}
	values := must(config.Render(vm, subnets)).ExtraConfig
	return gunzipped(string(must(base64.StdEncoding.DecodeString(values["guestinfo.userdata"] + values["guestinfo.ignition.config.data"]))))
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must(writer.Write([]byte(text)))
	Expect(writer.Close()).To(Succeed())
	return packed.String()
}

func gunzipped(data string) string {
	reader, err := gzip.NewReader(bytes.NewBufferString(data))
	if err != nil {
		return data
	}
	return string(must(io.ReadAll(reader)))
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
