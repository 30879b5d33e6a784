package driver_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

// typing is one way in which a person may write a value.
type typing struct {
	text string
	// meant matches the VM that its author expects. It is nil if the VM does not show the value.
	meant OmegaMatcher
	// slip marks a value that cannot be taken as it was meant, so that check must name its key.
	slip bool
}

func means(field string, value any, texts ...string) (all []typing) {
	for _, text := range texts {
		all = append(all, typing{text: text, meant: HaveField(field, BeEquivalentTo(value))})
	}
	return all
}

func fine(texts ...string) (all []typing) {
	for _, text := range texts {
		all = append(all, typing{text: text})
	}
	return all
}

func slips(texts ...string) (all []typing) {
	for _, text := range texts {
		all = append(all, typing{text: text, slip: true})
	}
	return all
}

type generatedKey struct {
	name    string
	typings []typing
}

func keyOf(name string, typings ...[]typing) generatedKey {
	return generatedKey{name, slices.Concat(typings...)}
}

// generatedSpecKeys hold YAML. Values that are each right can still contradict each other, as a size and a sizing policy can.
func generatedSpecKeys() []generatedKey {
	return []generatedKey{
		keyOf("cluster", fine("dev", "' dev '"), slips("", "1.30", "[dev]")),
		keyOf("vAppName", fine(""), means("VApp", "1.30", "'1.30'", "'“1.30”'"), slips("1.30", "0123", "no")),
		keyOf("catalogName", fine("images", "Images"), slips("image", "")),
		keyOf("vAppTemplateName", means("Template", vcdsim.Template, "ubuntu-24.04", "'Ubuntu-24.04 '"), means("Template", vcdsim.DebianTemplate, "debian-12"), slips("24.04")),
		keyOf("networkName", fine("nodes", "NODES", "storage"), slips("node", "")),
		keyOf("ipMode", fine("", "pool", "Static - IP Pool"), slips("manual", "true")),
		keyOf("additionalNetworks", fine("", "[storage]", "[{networkName: nodes, ipMode: dhcp}]"), slips("[{network: storage}]", "[lan]")),
		keyOf("vCPU", fine(""), means("CPUs", 4, "4", "'4'", "4.0"), means("CPUs", 3, "3"), slips("0", "2.5", "four")),
		keyOf("coresPerSocket", fine("", ""), means("CoresPerSocket", 2, "2"), slips("-1")),
		keyOf("ram", fine(""), means("MemoryMiB", 8192, "8Gi", "8192", "8 GB"), means("MemoryMiB", 1536, "1.5Gi"), slips("8", "8,5Gi", "1027")),
		keyOf("disk", fine(""), means("DiskMiB", 50<<10, "50", "50G", "51200Mi"), slips("5", "51200")),
		keyOf("dataDisks", fine("", "10", "[{size: 1Gi, storagePolicy: fast}]"), slips("[{sise: 10}]", "[{size: 10, storagePolicy: slow}]")),
		keyOf("storagePolicy", fine(""), means("StoragePolicy", "fast", "fast", "Fast"), slips("gold")),
		keyOf("sizingPolicy", fine("", "", ""), means("SizingPolicy", "medium", "medium"), slips("huge")),
		keyOf("placementPolicy", fine("", "", ""), means("PlacementPolicy", "Room A", "room a"), slips("Room B")),
		keyOf("vGPU", means("GPUPolicy", "", "", "none", "false"), means("GPUPolicy", vcdsim.GPUPolicy, "GPU"), slips("true", "a100")),
		keyOf("publicKey", fine("", "ssh-ed25519 AAAAC3 me@example.com"), slips("id_rsa.pub")),
		keyOf("metadata", fine("", "{release: '1.10'}"), slips("{release: 1.10}", "[a]")),
		keyOf("guest", fine("", "{channel: OVF}", "{proxy: 'proxy:3128', cloudConfig: {runcmd: [a]}}"), slips("{chanel: ovf}", "{proxy: {httpProxy: p, noProxi: a}}", "{cloudConfig: {runcmds: [a]}}")),
	}
}

// generatedSecretKeys hold bytes, as they are inside the base64.
func generatedSecretKeys() []generatedKey {
	utf16 := func(mark unicode.BOMPolicy, text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, mark).NewEncoder().String(text)
		return encoded
	}
	saved := func(text string) []typing {
		windows := strings.ReplaceAll(text+"\n", "\n", "\r\n")
		return slices.Concat(fine(text, text+"\n", "\ufeff"+windows, utf16(unicode.UseBOM, windows)), slips(utf16(unicode.IgnoreBOM, text), ""))
	}
	const cloudConfig = "#cloud-config\nruncmd: [join <<BOOTSTRAP_TOKEN>>]"
	return []generatedKey{
		keyOf("url", saved("https://vcd.example.com/api"), slips("http://vcd.example.com")),
		keyOf("org", saved(vcdsim.Org), slips("System")),
		keyOf("vdc", saved(vcdsim.VDC), slips("west")),
		keyOf("username", saved(vcdsim.User), fine(vcdsim.User+"@"+vcdsim.Org)),
		keyOf("password", saved(vcdsim.Password), slips(vcdsim.Password+"\xe9", vcdsim.Password+" ")),
		keyOf("apiToken", fine("", "", vcdsim.APIToken+"\r\n"), slips("revoked")),
		keyOf("userData", saved(cloudConfig), saved("#!/bin/sh\njoin <<BOOTSTRAP_TOKEN>>"),
			slips(cloudConfig+"\npackages: [curl", "#!/bin/sh\njoin <<BOOTSTRAP_TOKN>>", "#!/bin/sh\njoin", "join <<BOOTSTRAP_TOKEN>>")),
	}
}

// generate gives the world a class and a Secret. Half of them have one slip, whose key it returns.
func (w *world) generate(random *rand.Rand) (meant []OmegaMatcher, slipped string) {
	specKeys, secretKeys := generatedSpecKeys(), generatedSecretKeys()
	if all := slices.Concat(specKeys, secretKeys); random.IntN(2) == 0 {
		slipped = all[random.IntN(len(all))].name
	}
	choose := func(key generatedKey) string {
		choices := slices.DeleteFunc(key.typings, func(t typing) bool { return t.slip != (key.name == slipped) })
		choice := choices[random.IntN(len(choices))]
		if choice.meant != nil {
			meant = append(meant, choice.meant)
		}
		return choice.text
	}
	var text strings.Builder
	for _, key := range specKeys {
		fmt.Fprintf(&text, "%s: %s\n", key.name, choose(key))
	}
	var err error
	w.class.ProviderSpec.Raw, err = yaml.YAMLToJSON([]byte(text.String()))
	Expect(err).NotTo(HaveOccurred())
	for _, key := range secretKeys {
		w.setSecret(key.name, choose(key))
	}
	// A token makes the username and password count for nothing, and so would hide a slip in them.
	if slipped == "username" || slipped == "password" {
		w.setSecret("apiToken", "")
	}
	GinkgoWriter.Printf("%s%q\n", text.String(), w.secret.Data)
	return meant, slipped
}

var _ = It("Generated classes and Secrets give the VM that was meant, or a finding that names the key", func() {
	const seeds = 200
	made, refused := 0, 0
	for seed := range uint64(seeds) {
		By(fmt.Sprint("seed ", seed))
		inWorld(vcdsim.Config{}, func(w *world) {
			meant, slipped := w.generate(rand.New(rand.NewPCG(seed, 0)))

			failed, said := false, ""
			for _, f := range w.driver.Preflight(w.ctx, w.class, w.secret, 1) {
				Expect(f.Message).NotTo(Or(ContainSubstring(vcdsim.Password), ContainSubstring(vcdsim.APIToken)))
				if f.Result != driver.Pass && f.Check != "cpi and csi" {
					failed, said = failed || f.Result == driver.Fail, said+f.Message+"\n"
				}
			}
			err := w.create("worker")
			Expect(err != nil).To(Equal(failed), "check says:\n%sThe create says: %v", said, err)

			switch {
			case slipped != "":
				Expect(said).To(ContainSubstring(slipped))
			case failed:
				Expect(said).To(MatchRegexp("sizingPolicy|placementPolicy|coresPerSocket"), "only a contradiction may fail without a slip")
			default:
				Expect(w.vm("worker")).To(And(append(meant, HaveField("Status", "POWERED_ON"))...))
				made++
			}
			if failed {
				Expect(w.VMs()).To(BeEmpty(), "a clone was spent on input that check fails")
				refused++
			}
		})
		// A failure in virtual time does not end the spec by itself, and later seeds would bury its input.
		if CurrentSpecReport().Failed() {
			return
		}
	}
	Expect(min(made, refused)).To(BeNumerically(">", seeds/5), "the generator must reach both outcomes")
})
