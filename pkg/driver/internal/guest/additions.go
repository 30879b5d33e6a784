package guest

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// additionsAskedFor returns the keys of the class that change the user data.
func additionsAskedFor(spec *api.ProviderSpec) (keys []string) {
	for key, set := range map[string]bool{
		"publicKey":         spec.PublicKey != "",
		"guest.network":     spec.Guest.Network == api.NetworkNetworkd,
		"guest.proxy":       spec.Guest.Proxy.HTTP != "",
		"guest.cloudConfig": spec.Guest.CloudConfig != "",
	} {
		if set {
			keys = append(keys, "providerSpec."+key)
		}
	}
	slices.Sort(keys)
	return keys
}

// withAdditions wraps the user data, unedited, in a MIME message. Our files come
// before it, so that they are there when it runs, and our cloud-config after it.
func withAdditions(spec *api.ProviderSpec, userData []byte, links []link) []byte {
	if len(additionsAskedFor(spec)) == 0 {
		return userData
	}

	var parts [][]byte
	if hook := bootHook(spec.Guest, links); hook != "" {
		parts = append(parts, part("text/cloud-boothook", "", hook))
	}
	if userData = inflated(userData); formatOf(userData) == mimeMessage {
		parts = append(parts, userData) // a message is a valid part
	} else {
		// For this type cloud-init goes by the first line, as it would have without us.
		parts = append(parts, part("text/plain", "", string(userData)))
	}
	if spec.PublicKey != "" {
		keys, _ := yaml.Marshal(map[string][]string{"ssh_authorized_keys": strings.Split(spec.PublicKey, "\n")}) // text cannot fail
		parts = append(parts, cloudConfigPart(string(keys)))
	}
	if spec.Guest.CloudConfig != "" {
		parts = append(parts, cloudConfigPart(spec.Guest.CloudConfig))
	}

	// No part can hold its own hash. mime/multipart is not used, since it cannot take a part with its headers as they are.
	boundary := fmt.Sprintf("%x", sha256.Sum224(bytes.Join(parts, nil)))
	message := fmt.Appendf(nil, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n", boundary)
	for _, p := range parts {
		message = fmt.Appendf(message, "\n--%s\n%s", boundary, p)
	}
	return fmt.Appendf(message, "\n--%s--\n", boundary)
}

// cloudConfigPart only adds. By default a later part would replace the user's keys.
func cloudConfigPart(config string) []byte {
	return part("text/cloud-config", "Merge-Type: dict(no_replace,recurse_list)+list(append)+str()\n", "#cloud-config\n"+config)
}

// part is in base64, since cloud-init garbles other parts that are not ASCII.
func part(contentType, headers, content string) []byte {
	const lineLength = 76
	text := fmt.Appendf(nil, "Content-Type: %s; charset=\"utf-8\"\nContent-Transfer-Encoding: base64\n%s\n", contentType, headers)
	for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, []byte(content)), lineLength) {
		text = append(append(text, line...), '\n')
	}
	return text
}
