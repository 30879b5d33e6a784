package mirror_test

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/mirror"
)

func TestMirror(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Mirror")
}

var _ = Describe("The mirror", func() {
	const (
		kubelet    = "/dl.k8s.io/release/v1.34.3/bin/linux/" + runtime.GOARCH + "/kubelet"
		runc       = "/github.com/opencontainers/runc/releases/download/v1.2.3/"
		containerd = "/github.com/containerd/containerd/releases/download/v2.0.1/"
		archive    = "containerd-2.0.1-linux-" + runtime.GOARCH + ".tar.gz"
	)
	var m *mirror.Mirror
	BeforeEach(func() {
		root := fstest.MapFS{}
		for _, path := range []string{"usr/bin/kubelet", "usr/sbin/runc", "usr/bin/containerd", "usr/bin/ctr"} {
			root[path] = &fstest.MapFile{Data: []byte(path)}
		}
		m = mirror.New(root, "v1.34.3")
	})
	get := func(path string) string {
		reply := httptest.NewRecorder()
		m.ServeHTTP(reply, httptest.NewRequestWithContext(GinkgoT().Context(), http.MethodGet, path, nil))
		return reply.Body.String()
	}
	sum := func(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

	It("serves each checksum in its maker's form", func() {
		Expect(get(kubelet + ".sha256")).To(Equal(sum(get(kubelet))))
		Expect(get(runc + "runc.sha256sum")).To(HaveSuffix("\n" + sum("usr/sbin/runc") + "  runc." + runtime.GOARCH + "\n"))
		Expect(get(containerd + archive + ".sha256sum")).To(Equal(sum(get(containerd+archive)) + "  " + archive + "\n"))
	})

	It("packs containerd's programs into bin/", func() {
		unzipped, err := gzip.NewReader(strings.NewReader(get(containerd + archive)))
		Expect(err).NotTo(HaveOccurred())
		files := tar.NewReader(unzipped)
		Expect(files.Next()).To(And(HaveField("Name", "bin/containerd"), HaveField("Mode", int64(0o755))))
		Expect(files.Next()).To(HaveField("Name", "bin/ctr"))
	})

	It("has Kubernetes in one version only, and fails as often as it is told to", func() {
		other := strings.Replace(kubelet, "1.34.3", "1.33.0", 1)
		m.FailNext(1)
		get(kubelet)
		get(kubelet)
		get(other)
		Expect(m.Requests()).To(Equal([]mirror.Request{{Path: kubelet, Status: 503}, {Path: kubelet, Status: 200}, {Path: other, Status: 404}}))
	})

	It("corrupts a file but not its checksum, until it is reset", func() {
		m.Corrupt("/kubelet")
		Expect(get(kubelet)).To(Equal("vsr/bin/kubelet"))
		Expect(get(kubelet + ".sha256")).To(Equal(sum("usr/bin/kubelet")))

		m.Reset()
		Expect(m.Requests()).To(BeEmpty())
		Expect(get(kubelet)).To(Equal("usr/bin/kubelet"))
	})
})
