package userdata

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

func ignitionConfig(files ...string) string {
	return `{"ignition": {"version": "3.3.0"}, "storage": {"files": [` + strings.Join(files, ", ") + `]}}`
}

func plainFile(path, content string) string {
	return fmt.Sprintf(`{"path": %q, "overwrite": true, "contents": {"source": "data:,%s"}}`, path, url.PathEscape(content))
}

func base64File(path, content string) string {
	return fmt.Sprintf(`{"path": %q, "contents": {"source": "data:;base64,%s"}}`, path, b64(content))
}

// gzipFile is what Butane makes of a longer file.
func gzipFile(path, content string) string {
	return fmt.Sprintf(`{"path": %q, "contents": {"compression": "gzip", "source": "data:;base64,%s"}}`, path, b64(gz(content)))
}

func ignitionCases() []Case {
	plain := ignitionConfig(plainFile(tokenFile, token+"\n"), plainFile(nameFile, nameContent))
	encoded := ignitionConfig(gzipFile(tokenFile, token+"\n"), base64File(nameFile, nameContent))
	named := ignitionConfig(plainFile(tokenFile, token+"\n"), plainFile("/etc/hostname", machineName))
	merged := `{"ignition": {"version": "3.3.0", "config": {"merge": [{"source": "data:;base64,` + b64(encoded) + `"}]}}}`
	added := ran(nil, classKey)
	added.Mentions = map[string]string{"/etc/vcd-proxy.env": proxy}

	cases := []Case{
		{Name: "ignition-plain", UserData: plain, Verdict: ran(nil)},
		{Name: "ignition-encoded-files", UserData: encoded, Verdict: ran(nil)},
		{Name: "ignition-gzip", UserData: gz(plain), Verdict: ran(nil)},
		{Name: "ignition-merged", UserData: merged, Verdict: ran(nil)},
		{Name: "ignition-own-name", UserData: named, Verdict: Verdict{Files: map[string]string{"/etc/hostname": machineName}}},
		{Name: "ignition-additions", UserData: encoded, Class: shoot.Spec{"publicKey": classKey, "guest": shoot.Spec{"proxy": proxy}}, Verdict: added},
		{Name: "ignition-ovf", UserData: plain, Class: shoot.Spec{"ipMode": "DHCP", "guest": shoot.Spec{"channel": "ovf"}}, Verdict: ran(nil)},
		{Name: "ignition-ovf-pool", UserData: plain, Class: shoot.Spec{"guest": shoot.Spec{"channel": "ovf"}}, Verdict: ran(nil)},
		{Name: "ignition-cloud-config", UserData: plain, Class: shoot.Spec{"guest": shoot.Spec{"cloudConfig": "runcmd: [date]"}}, Verdict: refused("Ignition", "guest.cloudConfig")},
	}
	for i := range cases {
		cases[i].Template = vcdsim.FlatcarTemplate
	}
	return cases
}
