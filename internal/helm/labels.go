package helm

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
)

// The labels on the Secret of each revision that we write. They are stored data: later versions
// of this program must go on reading them.
const (
	// managedByLabel, with the value manager on the latest revision, makes a release ours.
	managedByLabel = "vcd.gardener.cloud/managed-by"
	// digestLabel says what was wanted; see digest.
	digestLabel = "vcd.gardener.cloud/digest"
	// revisionLabel is the number of the revision that we wrote. Helm copies labels to the revision
	// that a person's upgrade or rollback makes, where the number then no longer fits.
	revisionLabel = "vcd.gardener.cloud/revision"

	manager = "machine-controller-manager-provider-vcd"
)

func labelsFor(revision int, digest string) map[string]string {
	return map[string]string{managedByLabel: manager, digestLabel: digest, revisionLabel: strconv.Itoa(revision)}
}

// digest returns the first 32 hex digits of the SHA-256 of the JSON list [origin, version, values].
// The origin is the repository's address without credentials or a final slash. For a local archive,
// it is the hex SHA-256 of the content, and the version is empty. Any change to this upgrades every
// release once.
func digest(r Release, archive []byte) (string, error) {
	origin, version := sha256Hex(archive), ""
	if r.Source.Archive == "" {
		address, _, err := r.Source.address()
		if err != nil {
			return "", err
		}
		origin, version = address.String(), r.Source.Version
	}
	values, err := plain(r.Values)
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal([]any{origin, version, values})
	return sha256Hex(encoded)[:32], err
}

func sha256Hex(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
