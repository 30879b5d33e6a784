package api

import (
	"regexp"
	"strings"
)

// providerIDPrefix is dictated by VMware's cloud controller, which sets the
// same ID on the Node.
const providerIDPrefix = "vmware-cloud-director://urn:vcloud:vm:"

var uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// ProviderID returns the provider ID of the VM with the given UUID.
func ProviderID(uuid string) string {
	return providerIDPrefix + strings.ToLower(uuid)
}

// ParseProviderID returns the UUID in a provider ID, and whether the ID has
// this provider's form. Of any other ID it returns the last UUID, or "".
func ParseProviderID(id string) (uuid string, ours bool) {
	id = strings.ToLower(id)
	uuids := uuidPattern.FindAllString(id, -1)
	if len(uuids) == 0 {
		return "", false
	}
	uuid = uuids[len(uuids)-1]
	return uuid, id == providerIDPrefix+uuid
}
