package realguest

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guestos"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	guestInfoPrefix = "guestinfo."
	ovfEnvKey       = guestInfoPrefix + "ovfEnv"
	ovfNamespace    = "http://schemas.dmtf.org/ovf/environment/1"
)

// tools is the hypervisor's side of VMware Tools, for one VM.
type tools struct {
	vcd  *vcdsim.Simulator
	vmID string
}

// reply answers "info-get KEY" and "info-set KEY VALUE". A guest has access only to guestinfo keys.
func (t tools) reply(command string) guestos.ToolsReply {
	verb, arguments, _ := strings.Cut(command, " ")
	key, value, _ := strings.Cut(arguments, " ")
	name, isGuestInfo := strings.CutPrefix(key, guestInfoPrefix)
	switch {
	case verb != "info-get" && verb != "info-set":
		return guestos.ToolsReply{Error: "Unknown command"}
	case !isGuestInfo:
		return guestos.ToolsReply{Error: "Invalid key name supplied"}
	case verb == "info-set":
		if err := t.vcd.SetGuestInfo(t.vmID, name, value); err != nil {
			return guestos.ToolsReply{Error: err.Error()}
		}
		return guestos.ToolsReply{}
	}
	if value := t.get(key); value != "" {
		return guestos.ToolsReply{Value: value}
	}
	return guestos.ToolsReply{Error: "No value found"}
}

func (t tools) get(key string) string {
	for _, vm := range t.vcd.VMs() {
		if vm.ID != t.vmID {
			continue
		}
		if key == ovfEnvKey && len(vm.Properties) > 0 {
			return ovfEnvironment(vm.Properties)
		}
		return vm.ExtraConfig[key]
	}
	return ""
}

// ovfEnvironment returns the document in which a guest gets its OVF properties.
func ovfEnvironment(properties map[string]string) string {
	var document strings.Builder
	fmt.Fprintf(&document, "%s<Environment xmlns=%[2]q xmlns:oe=%[2]q>\n<PropertySection>\n", xml.Header, ovfNamespace)
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&document, "<Property oe:key=\"%s\" oe:value=\"%s\"/>\n", escaped(key), escaped(properties[key]))
	}
	return document.String() + "</PropertySection>\n</Environment>"
}

func escaped(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text)) // A Builder never fails.
	return out.String()
}
