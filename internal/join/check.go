package join

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/guest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Warnings describes what is accepted, but probably not meant, in a class that joins by kubeadm and in its user data.
func Warnings(class *api.Join, userData []byte) (warnings []string) {
	if InUserData(userData) {
		warnings = append(warnings, "secret.userData runs kubeadm join, which providerSpec.join does too; remove one of them")
	}
	if strings.HasPrefix(class.Mirror, "http://") {
		warnings = append(warnings, "providerSpec.join.mirror is not HTTPS, so whoever can alter its traffic can alter the programs and their checksums alike")
	}
	return warnings
}

// kubeadmJoin matches the command in a shell script, and in a list of arguments.
var kubeadmJoin = regexp.MustCompile(`\bkubeadm["',\s\\]+(?:-\S+["',\s\\]+)*join\b`)

// InUserData reports whether user data runs kubeadm join by itself.
func InUserData(userData []byte) bool {
	return slices.ContainsFunc(guest.Texts(userData), kubeadmJoin.MatchString)
}

// supportedOS matches VCD's names for the systems that the installer knows. A name that begins with
// "Other" matches too: it does not tell the system, and VCD lists Flatcar under it.
var supportedOS = regexp.MustCompile(`(?i)ubuntu|debian|flatcar|^coreos|^other`)

// CheckOS refuses a template of which VCD says that it runs another system. The installer checks again in the guest.
func CheckOS(class *api.Join, templateOS string) error {
	if class.OS != "" || templateOS == "" || supportedOS.MatchString(strings.TrimSpace(templateOS)) {
		return nil
	}
	return fmt.Errorf("VCD says that the template runs %q, and the installer knows only Ubuntu, Debian and Flatcar; use such a template, or set join.os if VCD is wrong", templateOS)
}
