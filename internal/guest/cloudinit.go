package guest

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"
)

// mergeByAppending is a header for our parts of cloud-config. Without it, cloud-init would let their keys replace the user's.
const mergeByAppending = "Merge-Type: dict(no_replace,recurse_list)+list(append)+str()\n"

// cloudInitMessage returns a MIME message that has the user data as one part, and our additions as others.
// The boot hook comes first, so that its files are there when the user data runs. Our cloud-config
// comes later, so that it is appended to the user's.
func (d delivery) cloudInitMessage() []byte {
	parts := [][]byte{part("text/cloud-boothook", "", d.bootHook())}
	switch formatOf(d.UserData) {
	case emptyFormat:
	case mimeMessage:
		parts = append(parts, mboxLine.ReplaceAll(d.UserData, nil)) // A whole message is also a valid part.
	default:
		// For text/plain, cloud-init tells the format from the first line, just as it does outside a message.
		parts = append(parts, part("text/plain", "", jinjaLine.ReplaceAllString(string(d.UserData), jinjaHeader)))
	}
	if config := d.Spec.Guest.CloudConfig; config != "" {
		parts = append(parts, cloudConfigPart(string(d.fillPlaceholders([]byte(config)))))
	}
	if d.Spec.PublicKey != "" {
		parts = append(parts, cloudConfigPart(d.publicKeyConfig()))
	}
	if d.Installer != nil {
		parts = append(parts, d.Installer.parts()...)
	}

	// The boundary is a hash of the parts, so that none of them can contain it. The message is put together
	// by hand, since mime/multipart cannot take a part that already has its headers.
	boundary := fmt.Sprintf("%x", sha256.Sum224(bytes.Join(parts, nil)))
	message := fmt.Appendf(nil, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n", boundary)
	for _, p := range parts {
		message = fmt.Appendf(message, "\n--%s\n%s", boundary, p)
	}
	return fmt.Appendf(message, "\n--%s--\n", boundary)
}

// usersKey matches the top-level key users. It is for a Jinja template, which need not be YAML yet and so cannot be parsed.
var usersKey = regexp.MustCompile(`(?m)^["']?users["']?\s*:`)

// publicKeyConfig returns cloud-config that gives the class's public keys to the image's default user.
func (d delivery) publicKeyConfig() string {
	config := struct {
		Keys  []string `json:"ssh_authorized_keys"`
		Users []string `json:"users,omitempty"`
	}{Keys: strings.Split(d.Spec.PublicKey, "\n")}

	// If cloud-config has a list of users, cloud-init makes the default user only if that list names it.
	namesUsers := func(cloudConfig string) bool {
		users, _ := usersOf(cloudConfig)
		inTemplate := jinjaLine.MatchString(cloudConfig) && usersKey.MatchString(cloudConfig)
		return !users.IsZero() || inTemplate
	}
	if slices.ContainsFunc(append(cloudConfigs(d.UserData), d.Spec.Guest.CloudConfig), namesUsers) {
		config.Users = []string{"default"}
	}
	text, _ := yaml.Marshal(config) // Text cannot fail to marshal.
	return string(text)
}

// jinjaHeader is the first line of a template, in the one spelling that every version of cloud-init knows.
const jinjaHeader = "## template: jinja\n"

func cloudConfigPart(config string) []byte {
	if jinjaLine.MatchString(config) {
		return part("text/jinja2", mergeByAppending, jinjaLine.ReplaceAllString(config, jinjaHeader+"#cloud-config\n"))
	}
	return part("text/cloud-config", mergeByAppending, "#cloud-config\n"+config)
}

// part returns one part of a MIME message. It encodes the content in base64 only if cloud-init would
// garble it otherwise, since base64 compresses badly.
func part(contentType, headers, content string) []byte {
	headers = fmt.Sprintf("Content-Type: %s; charset=\"utf-8\"\n%s", contentType, headers)
	needsEncoding := func(r rune) bool {
		if r == '\n' || r == '\t' {
			return false
		}
		return r > unicode.MaxASCII || unicode.IsControl(r)
	}
	if strings.ContainsFunc(content, needsEncoding) {
		return append([]byte(headers+"Content-Transfer-Encoding: base64\n\n"), base64Lines([]byte(content))...)
	}
	return []byte(headers + "\n" + content)
}

func base64Lines(content []byte) (text []byte) {
	const lineLength = 76
	for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, content), lineLength) {
		text = append(append(text, line...), '\n')
	}
	return text
}

// parts returns two scripts, one to run before the user's scripts and one after them. cloud-init runs scripts
// in the order of their names, and the user's are named part-001, runcmd and the like. It runs none of
// them again after a reboot, so the first script also enables the installer's service.
func (i *Installer) parts() [][]byte {
	script := func(prefix, text string) []byte {
		return part("text/x-shellscript", fmt.Sprintf("Content-Disposition: attachment; filename=\"%s-%s\"\n", prefix, i.Name), text)
	}
	unit := File{Path: "/etc/systemd/system/" + i.Name + ".service", Mode: 0o644, Content: i.Unit}
	return [][]byte{
		script("00", scriptHead+writeFileCommands("", append(slices.Clone(i.Files), unit))+"systemctl enable "+i.Name+".service\nsync\n"+i.Prepare+"\n"),
		script("zz", "#!/bin/sh\nexec "+i.Command+"\n"),
	}
}
