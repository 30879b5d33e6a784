package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/shoot"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

const (
	ubuntu = vcdsim.Template
	debian = vcdsim.DebianTemplate

	// Every form writes these two. The name comes with text that is not ASCII, which MIME can garble.
	tokenFile   = "/etc/case/token" //nolint:gosec // It is a path.
	nameFile    = "/etc/case/name"
	nameContent = machineName + " é€\n"

	classKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB class@example.com"
	usersKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC user@example.com"
	// No case fetches anything, so nothing is sent here.
	proxy = "http://proxy.invalid:3128"
)

const script = `#!/bin/bash
set -euo pipefail
mkdir -p /etc/case
cat <<'END' >/etc/case/token
<<BOOTSTRAP_TOKEN>>
END
echo '<<MACHINE_NAME>> é€' >/etc/case/name
`

// cloudConfig has the keys that the class's additions have too, so that a bad merge loses one side.
const cloudConfig = `#cloud-config
ssh_authorized_keys: [` + usersKey + `]
write_files:
  - path: /etc/case/token
    permissions: "0600"
    content: |
      <<BOOTSTRAP_TOKEN>>
runcmd:
  - echo '<<MACHINE_NAME>> é€' >/etc/case/name
`

const jinjaConfig = "## template: jinja\n" + cloudConfig + "  - echo {{ v1.local_hostname }} >/etc/case/rendered\n"

// encodedFiles hides a placeholder in each encoding that write_files knows.
func encodedFiles() string {
	return `#cloud-config
write_files:
  - {path: /etc/case/token, encoding: b64, content: ` + b64(token+"\n") + `}
  - {path: /etc/case/name, encoding: gz+b64, content: ` + b64(gz(nameContent)) + `}
  - {path: /etc/case/binary, encoding: gzip, content: !!binary ` + b64(gz(token)) + `}
`
}

// archive is a list of a cloud-config and a script, as Gardener sends it to Ubuntu.
func archive() string {
	return `#cloud-config-archive
- type: text/cloud-config
  content: |
    write_files:
      - {path: /etc/case/archived, encoding: b64, content: ` + b64(machineName) + `}
- type: text/x-shellscript
  content: |
    ` + strings.ReplaceAll(strings.TrimSpace(script), "\n", "\n    ") + "\n"
}

// mimeMessage has parts in base64, in gzip and in quoted-printable, and an archive. Its lines end in CRLF,
// as most MIME libraries write them.
func mimeMessage() string {
	parts := []string{
		"Content-Type: text/cloud-config\nContent-Transfer-Encoding: base64\n\n" + b64(cloudConfig),
		"Content-Type: application/x-gzip\nContent-Transfer-Encoding: base64\n\n" + b64(gz("#!/bin/sh\necho '"+token+"' >/etc/case/gzip-part\n")),
		"Content-Type: text/x-shellscript\nContent-Transfer-Encoding: quoted-printable\n\n#!/bin/sh\necho '<<MACHINE_=\nNAME>>' >/etc/case/quoted-part\n",
		"Content-Type: text/cloud-config-archive\n\n#cloud-config-archive\n- |\n  #!/bin/sh\n  echo '" + machineName + "' >/etc/case/archive-part\n",
	}
	return crlf("Content-Type: multipart/mixed; boundary=\"theirs\"\nMIME-Version: 1.0\n\n--theirs\n" + strings.Join(parts, "\n--theirs\n") + "\n--theirs--\n")
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func gz(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text)) // A buffer cannot fail.
	_ = writer.Close()
	return packed.String()
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

// ran is the verdict on user data that has written the two files, and perhaps others.
func ran(others map[string]string, keys ...string) Verdict {
	files := map[string]string{tokenFile: token + "\n", nameFile: nameContent}
	maps.Copy(files, others)
	return Verdict{Files: files, Keys: keys}
}

// inEveryForm returns each form of cloud-init's user data, alone and with the class's additions.
// The template decides the channel.
func inEveryForm(channel, template string) []Case {
	forms := []Case{
		{Name: "script", UserData: script, Verdict: ran(nil)},
		{Name: "cloud-config", UserData: cloudConfig, Verdict: ran(nil, usersKey)},
		{Name: "encoded-files", UserData: encodedFiles(), Verdict: ran(map[string]string{"/etc/case/binary": token})},
		{Name: "archive", UserData: archive(), Verdict: ran(map[string]string{"/etc/case/archived": machineName})},
		{Name: "jinja", UserData: jinjaConfig, Verdict: ran(map[string]string{"/etc/case/rendered": machineName + "\n"}, usersKey)},
		{Name: "gzip", UserData: gz(cloudConfig), Verdict: ran(nil, usersKey)},
		{Name: "mime", UserData: mimeMessage(), Verdict: ran(map[string]string{
			"/etc/case/gzip-part": token + "\n", "/etc/case/quoted-part": machineName + "\n", "/etc/case/archive-part": machineName + "\n",
		}, usersKey)},
	}
	var cases []Case
	for i, form := range forms {
		form.Name, form.Template = channel+"-"+form.Name, template
		// Each form meets a plain guest.cloudConfig on one channel, and a template on the other.
		asTemplate := (i%2 == 0) == (template == ubuntu)
		cases = append(cases, form, withAdditions(form, asTemplate))
	}
	return cases
}

// withAdditions has the class add a proxy, a key and cloud-config, which must all take effect beside the user data.
func withAdditions(c Case, asTemplate bool) Case {
	config := "write_files: [{path: /etc/case/added-file, content: é}]\nruncmd: ['echo {{ v1.local_hostname }} >/etc/case/added-command']\n"
	added := "{{ v1.local_hostname }}\n"
	if asTemplate {
		config, added = "## template: jinja\n#cloud-config\n"+config, machineName+"\n"
	}
	c.Name += "-additions"
	c.Class = shoot.Spec{"publicKey": classKey, "guest": shoot.Spec{"proxy": proxy, "cloudConfig": config}}
	c.Keys = append(slices.Clone(c.Keys), classKey)
	c.Files = maps.Clone(c.Files)
	c.Files["/etc/case/added-file"], c.Files["/etc/case/added-command"] = "é", added
	c.Mentions = map[string]string{
		"/etc/vcd-proxy.env":                                         `HTTPS_PROXY="` + proxy + `"`,
		"/etc/apt/apt.conf.d/00vcd-proxy":                            `Acquire::http::Proxy "` + proxy + `"`,
		"/run/systemd/system/containerd.service.d/10-vcd-proxy.conf": "/etc/vcd-proxy.env",
	}
	return c
}
