package guest

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// maxReviewWarnings keeps an Event readable for user data with the same slip in many places.
const maxReviewWarnings = 10

// Review warns of user data that reaches the guest, but may not make a node of it. It expects the Secret's
// own text, before any placeholder is filled in. It quotes only the names of placeholders and keys.
func (c Config) Review() []string {
	const ofSecret, ofClass = "secret.userData", "providerSpec.guest.cloudConfig"
	userData, added := normalize(c.UserData), []byte(c.Spec.Guest.CloudConfig)
	texts, addedTexts := Texts(userData), Texts(added)

	warnings := slices.Concat(unknownPlaceholders(ofSecret, texts), unknownPlaceholders(ofClass, addedTexts))
	getsToken := c.Spec.Join != nil || c.NeedsToken() || slices.ContainsFunc(slices.Concat(texts, addedTexts), fixedToken.MatchString)
	if !getsToken {
		warnings = append(warnings, ofSecret+" holds no "+tokenPlaceholder+", so a node gets no bootstrap token and can join only with credentials of its own; "+
			"add the placeholder, or set providerSpec.join")
	}
	warnings = append(warnings, encodingWarnings(userData)...)
	for _, config := range cloudConfigs(userData) {
		warnings = append(warnings, misspeltKeys(ofSecret, config)...)
	}
	warnings = append(warnings, misspeltKeys(ofClass, c.Spec.Guest.CloudConfig)...)
	return warnings[:min(len(warnings), maxReviewWarnings)]
}

var (
	// fixedToken matches a bootstrap token that is written out.
	fixedToken = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
	// anyPlaceholder matches what is shaped like a placeholder, in each of its spellings.
	anyPlaceholder = regexp.MustCompile(`(?:<<|%3C%3C|\\u003c\\u003c)( *[A-Za-z][A-Za-z_ -]{2,39})(?:>>|%3E%3E|\\u003e\\u003e)`)
)

// unknownPlaceholders warns once of each word that is written like a placeholder, but is not filled in.
func unknownPlaceholders(where string, texts []string) (warnings []string) {
	seen := map[string]bool{tokenPlaceholder: true, namePlaceholder: true}
	for _, text := range texts {
		var lines map[string]bool
		for _, match := range anyPlaceholder.FindAllStringSubmatch(text, -1) {
			placeholder := "<<" + match[1] + ">>"
			if seen[placeholder] {
				continue
			}
			if lines == nil {
				lines = trimmedLines(text)
			}
			seen[placeholder] = true
			// The shell command "cat <<END >>file" looks like a placeholder too. It is told by the line END that follows.
			if isHereDocument := lines[strings.TrimSpace(match[1])]; !isHereDocument {
				warnings = append(warnings, fmt.Sprintf("%s holds the unknown placeholder %s, which reaches the guest as it is; only %s and %s are filled in",
					where, placeholder, tokenPlaceholder, namePlaceholder))
			}
		}
	}
	return warnings
}

func trimmedLines(text string) map[string]bool {
	lines := map[string]bool{}
	for line := range strings.Lines(text) {
		lines[strings.TrimSpace(line)] = true
	}
	return lines
}

// encodingWarnings warns of a byte order mark or a wrong encoding in each part. normalize removes such a mark
// only from the user data as a whole.
func encodingWarnings(userData []byte) (warnings []string) {
	editor{partsOnly: true, change: func(part []byte) []byte {
		switch {
		case bytes.HasPrefix(part, []byte("\ufeff")), bytes.HasPrefix(part, []byte("\xff\xfe")), bytes.HasPrefix(part, []byte("\xfe\xff")):
			warnings = append(warnings, "secret.userData has a part that begins with a byte order mark, which hides its first line from the guest; save it as UTF-8 without one")
		case formatOf(part) == singlePart && !bytes.ContainsRune(part, 0) && !utf8.Valid(part):
			warnings = append(warnings, "secret.userData holds text that is not UTF-8, so the guest gets other characters than the editor showed; save it as UTF-8")
		}
		return part
	}}.edit(userData)
	return slices.Compact(warnings)
}

// commonKeys are the keys of cloud-config that a node is usually set up with.
var commonKeys = []string{
	"runcmd", "bootcmd", "write_files", "packages", "package_update", "package_upgrade", "users", "ssh_authorized_keys",
	"ca_certs", "mounts", "disk_setup", "fs_setup", "timezone", "hostname", "chpasswd", "ssh_pwauth",
}

// misspeltKeys warns of keys that are close to a common one. It cannot warn of every unknown key, since each
// release of cloud-init and each image adds keys of its own.
func misspeltKeys(where, cloudConfig string) (warnings []string) {
	top, err := parseYAML([]byte(cloudConfig))
	if err != nil || top.Kind != yaml.MappingNode {
		return nil
	}
	// These are right, although they are close to a common key.
	known := append([]string{"user", "ca-certs"}, commonKeys...)
	for member := range slices.Chunk(top.Content, 2) {
		typed := member[0].Value
		if slices.Contains(known, typed) {
			continue
		}
		for _, key := range commonKeys {
			if len(typed) <= 2*len(key) && levenshtein.ComputeDistance(strings.ToLower(typed), key) <= min(len(key)/3, 2) {
				warnings = append(warnings, fmt.Sprintf("%s has the key %q in line %d of its cloud-config, which cloud-init ignores; did you mean %q?", where, typed, member[0].Line, key))
				break
			}
		}
	}
	return warnings
}
