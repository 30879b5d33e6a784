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

// onlyAdd keeps a later part of cloud-config from replacing the user's keys, which it would by default.
const onlyAdd = "Merge-Type: dict(no_replace,recurse_list)+list(append)+str()\n"

// cloudInitMessage makes the user data one part of a MIME message. Our files come
// before it, so that they are there when it runs, and our cloud-config after it.
func (d delivery) cloudInitMessage() []byte {
	parts := [][]byte{part("text/cloud-boothook", "", d.bootHook())}
	switch formatOf(d.UserData) {
	case empty:
	case mimeMessage:
		parts = append(parts, mboxLine.ReplaceAll(d.UserData, nil)) // a message is a valid part
	default:
		// For this type cloud-init goes by the first line, as it would have without us.
		parts = append(parts, part("text/plain", "", jinjaLine.ReplaceAllString(string(d.UserData), jinjaHeader)))
	}
	if config := d.Spec.Guest.CloudConfig; config != "" {
		parts = append(parts, cloudConfigPart(string(d.fill([]byte(config)))))
	}
	if d.Spec.PublicKey != "" {
		parts = append(parts, cloudConfigPart(d.publicKeyConfig()))
	}
	if d.Installer != nil {
		parts = append(parts, d.Installer.parts()...)
	}

	// No part can hold its own hash. mime/multipart is not used, since it cannot take a part with its headers as they are.
	boundary := fmt.Sprintf("%x", sha256.Sum224(bytes.Join(parts, nil)))
	message := fmt.Appendf(nil, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n", boundary)
	for _, p := range parts {
		message = fmt.Appendf(message, "\n--%s\n%s", boundary, p)
	}
	return fmt.Appendf(message, "\n--%s--\n", boundary)
}

// usersKey matches a key that is not indented. Cloud-config is searched instead of parsed, since a Jinja template need not be YAML yet.
var usersKey = regexp.MustCompile(`(?m)^["']?users["']?\s*:`)

func (d delivery) publicKeyConfig() string {
	config := struct {
		Keys  []string `json:"ssh_authorized_keys"`
		Users []string `json:"users,omitempty"`
	}{Keys: strings.Split(d.Spec.PublicKey, "\n")}

	// The keys are the default user's, and a list of users that leaves that one out would leave them without a login.
	namesUsers := func(cloudConfig string) bool {
		users, _ := usersOf(cloudConfig)
		return !users.IsZero() || jinjaLine.MatchString(cloudConfig) && usersKey.MatchString(cloudConfig)
	}
	if slices.ContainsFunc(append(cloudConfigs(d.UserData), d.Spec.Guest.CloudConfig), namesUsers) {
		config.Users = []string{"default"}
	}
	text, _ := yaml.Marshal(config) // text cannot fail
	return string(text)
}

// jinjaHeader is the one spelling that every cloud-init knows.
const jinjaHeader = "## template: jinja\n"

func cloudConfigPart(config string) []byte {
	if jinjaLine.MatchString(config) {
		return part("text/jinja2", onlyAdd, jinjaLine.ReplaceAllString(config, jinjaHeader+"#cloud-config\n"))
	}
	return part("text/cloud-config", onlyAdd, "#cloud-config\n"+config)
}

// part uses base64 only where cloud-init would garble the text otherwise, since base64 compresses badly.
func part(contentType, headers, content string) []byte {
	headers = fmt.Sprintf("Content-Type: %s; charset=\"utf-8\"\n%s", contentType, headers)
	if strings.ContainsFunc(content, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) && r != '\n' && r != '\t' }) {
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

// parts returns two scripts. cloud-init runs scripts in the order of their names, and the user's are named part-001,
// runcmd and the like. It runs none of them again after a reboot, so the first leaves the installer ready for systemd.
func (i *Installer) parts() [][]byte {
	script := func(prefix, text string) []byte {
		return part("text/x-shellscript", fmt.Sprintf("Content-Disposition: attachment; filename=\"%s-%s\"\n", prefix, i.Name), text)
	}
	unit := File{Path: "/etc/systemd/system/" + i.Name + ".service", Mode: 0o644, Content: i.Unit}
	return [][]byte{
		script("00", scriptHead+putLines("", append(slices.Clone(i.Files), unit))+"systemctl enable "+i.Name+".service\nsync\n"+i.Prepare+"\n"),
		script("zz", "#!/bin/sh\nexec "+i.Command+"\n"),
	}
}
