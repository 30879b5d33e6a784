package userdata

import (
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
)

// clashingCases are valid user data that is easy to break by wrapping it or by adding to it.
func clashingCases() []Case {
	// Without "default" in this list, cloud-init does not make the account that gets the class's key.
	const ownUsers = "users: [{name: ops, ssh_authorized_keys: [" + usersKey + "]}]\n"
	withKey := shoot.Spec{"publicKey": classKey}
	bothKeys := ran(nil, usersKey, classKey)

	// A template is not YAML until it is rendered, and this one has a placeholder in base64 too.
	template := "## template: jinja\n" + encodedFiles() + "  - path: /etc/case/rendered\n    content: {{ v1.local_hostname }}\n" + ownUsers
	archived := archive() + "- |\n  #cloud-config\n  " + ownUsers
	// This is too large for a key or a property unless it is compressed.
	large := script + strings.Repeat("# padding\n", 10_000)

	return []Case{
		{Name: "own-users", Template: ubuntu, Class: withKey, UserData: cloudConfig + ownUsers, Verdict: bothKeys},
		{Name: "own-users-in-archive", Template: debian, Class: withKey, UserData: archived, Verdict: bothKeys},
		{Name: "own-users-in-template", Template: ubuntu, Class: withKey, UserData: template,
			Verdict: ran(map[string]string{"/etc/case/rendered": machineName}, usersKey, classKey)},
		{Name: "own-users-in-class", Template: debian, UserData: script, Verdict: bothKeys,
			Class: shoot.Spec{"publicKey": classKey, "guest": shoot.Spec{"cloudConfig": ownUsers}}},
		{Name: "boot-hook", Template: ubuntu, UserData: "#cloud-boothook\n" + script, Verdict: ran(nil)},
		{Name: "script-quoting-mime", Template: debian, UserData: script + "cat >/dev/null <<END\nMIME-Version: 1.0\n\nFrom here\n--\nEND\n", Verdict: ran(nil)},
		{Name: "large-by-ovf", Template: ubuntu, UserData: large, Verdict: ran(nil)},
		{Name: "large-by-guestinfo", Template: debian, UserData: large, Verdict: ran(nil)},
	}
}
