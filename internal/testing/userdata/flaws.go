package userdata

import (
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

func refused(parts ...string) Verdict { return Verdict{Refused: parts} }

// flawedCases are mistakes that an editor or a template makes. Each is mended, refused or warned of.
func flawedCases() []Case {
	const byteOrderMark = "\ufeff"
	noHeader := strings.TrimPrefix(cloudConfig, "#cloud-config\n")

	cases := []Case{
		{Name: "marked-script", UserData: byteOrderMark + script, Verdict: ran(nil)},
		{Name: "marked-crlf-cloud-config", UserData: byteOrderMark + crlf(cloudConfig), Verdict: ran(nil, usersKey)},
		{Name: "crlf-script", UserData: crlf(script), Verdict: ran(nil)},
		{Name: "empty-first-line", UserData: "\n" + script, Verdict: ran(nil)},
		{Name: "no-header", UserData: noHeader, Verdict: Verdict{Warned: []string{"no script, cloud-config"}, Ignored: true}},
		{Name: "no-header-additions", UserData: noHeader, Class: shoot.Spec{"publicKey": classKey}, Verdict: refused("cannot take additions", "publicKey")},
		{Name: "broken-yaml", UserData: cloudConfig + "packages: [jq\n", Verdict: Verdict{Warned: []string{"userData", "not valid YAML"}, Ignored: true}},
		{Name: "broken-gzip", UserData: gz(cloudConfig)[:40], Verdict: refused("userData", "gzip")},
		{Name: "empty", UserData: "\n", Verdict: refused("userData", "empty")},
	}
	for i := range cases {
		cases[i].Template = ubuntu
	}
	return cases
}
