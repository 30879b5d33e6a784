package credentials_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/credentials"
)

func TestCredentials(t *testing.T) {
	klog.SetLogger(logr.Discard())
	virtual.RunSpecs(t, "Credentials")
}

// mount replaces the folder's files as the kubelet does.
func mount(folder string, changes map[string]string) {
	GinkgoHelper()
	files := map[string]string{"url": "https://vcd.example.com/tenant/acme\r\n", "username": "\ufeffccm", "password": "first\n"}
	maps.Copy(files, changes)
	version, err := os.MkdirTemp(folder, "..version")
	Expect(err).NotTo(HaveOccurred())
	for key, value := range files {
		Expect(os.WriteFile(filepath.Join(version, key), []byte(value), 0o600)).To(Succeed())
		Expect(os.Symlink(filepath.Join("..data", key), filepath.Join(folder, key))).To(Or(Succeed(), MatchError(os.ErrExist)))
	}
	Expect(os.Symlink(filepath.Base(version), filepath.Join(folder, "..next"))).To(Succeed())
	Expect(os.Rename(filepath.Join(folder, "..next"), filepath.Join(folder, "..data"))).To(Succeed())
}

var _ = Describe("A folder of credentials", func() {
	var folder *credentials.Folder
	BeforeEach(func() { folder = &credentials.Folder{Path: GinkgoT().TempDir()} })

	virtual.It("follows the Secret, and keeps the last valid credentials while it has a mistake", func(context.Context) {
		mount(folder.Path, nil)
		Expect(folder.Secret()).To(And(HaveField("Org", "acme"), HaveField("Username", "ccm"), HaveField("Password", "first")))

		for _, step := range []struct{ written, inUse string }{{"second", "second"}, {"", "second"}, {"third", "third"}} {
			mount(folder.Path, map[string]string{"password": step.written})
			time.Sleep(10 * time.Second)
			Expect(folder.Secret()).To(HaveField("Password", step.inUse))
		}
	})

	It("warns of a misspelt key that is optional", func() {
		mount(folder.Path, map[string]string{"caBundel": "x"})
		Expect(folder.Secret()).To(HaveField("CABundle", ""))
		Expect(folder.Warnings()).To(ConsistOf(ContainSubstring(`did you mean "caBundle"?`)))
	})

	It("says what is wrong with one that has never been valid", func() {
		Expect(folder.Secret()).Error().To(MatchError(ContainSubstring("the folder is empty")))
		mount(folder.Path, map[string]string{"caBundle": "no certificate"})
		Expect(folder.Secret()).Error().To(MatchError(ContainSubstring("secret.caBundle")))
		folder.Path = filepath.Join(folder.Path, "url")
		Expect(folder.Secret()).Error().To(MatchError(ContainSubstring("it is a file")))
	})
})
