package helm_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/charts"
)

const (
	username = "mirror"
	password = "s3cret-of-the-mirror"
)

func sha256Hex(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
func hostOf(address string) string { return must(url.Parse(address)).Host }

func listen(handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	DeferCleanup(s.Close)
	return s.URL
}

// tunnel starts a proxy that connects to one server, and counts its connections.
func tunnel(to string) (address string, connections *atomic.Int32) {
	connections = &atomic.Int32{}
	return listen(func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		Expect(r.Method + " " + r.Host).To(Equal("CONNECT " + to))
		connections.Add(1)
		far := must(new(net.Dialer).DialContext(ctx, "tcp", to))
		near, _, err := http.NewResponseController(w).Hijack()
		Expect(err).NotTo(HaveOccurred())
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			defer far.Close()
			_, _ = io.Copy(far, near)
		}()
		_, _ = io.Copy(near, far)
	}), connections
}

// failToFetch expects an error that holds no credentials, and a cluster that is as it was.
func failToFetch(reason string) {
	GinkgoHelper()
	_, err := refuse()
	Expect(err.Error()).To(And(
		ContainSubstring(reason),
		Not(ContainSubstring(password)),
		Not(ContainSubstring(base64.StdEncoding.EncodeToString([]byte(username+":"+password)))),
	))
	Expect(wire.all()).To(storeNothing())
}

var _ = DescribeTableSubtree("A source", func(addressOf func(*charts.Server) string) {
	BeforeEach(func() {
		wanted.Chart = charts.Adapter
		server = serve(charts.Options{Username: username, Password: password, TLS: true})
		wanted.Source = helm.Source{
			Repository: addressOf(server), Version: charts.Version, Username: username, Password: password, CABundle: server.CAPEM,
		}
	})
	// standBefore puts a plain HTTP server of the spec's in the source's place.
	standBefore := func(handler http.HandlerFunc) {
		address := listen(handler)
		wanted.Source.Repository = addressOf(&charts.Server{RepositoryURL: address, RegistryURL: "oci://" + hostOf(address) + "/charts"})
		wanted.Source.PlainHTTP = true
	}

	It("is reached with credentials, a CA and a proxy", func() {
		proxy, connections := tunnel(hostOf(server.RepositoryURL))
		wanted.Source.ProxyURL = proxy
		converge(helm.Absent)
		Expect(connections.Load()).NotTo(BeZero())
	})

	It("may have its credentials in its address", func() {
		wanted.Source.Repository = strings.Replace(wanted.Source.Repository, "://", "://"+username+":"+password+"@", 1)
		wanted.Source.Username, wanted.Source.Password = "", ""
		server.SetDown(true)
		failToFetch("503")
		server.SetDown(false)
		converge(helm.Absent)
	})

	It("is not trusted without its CA", func() {
		wanted.Source.CABundle = ""
		failToFetch("certificate")
	})

	It("may refuse the credentials", func() {
		wanted.Source.Password += "-old"
		failToFetch("401")
	})

	It("may lack the version", func() {
		wanted.Source.Version = "9.9.9"
		failToFetch("9.9.9")
	})

	It("gets no credentials from Docker's or Helm's files", func() {
		dir := GinkgoT().TempDir()
		file := filepath.Join(dir, "config.json")
		login := base64.StdEncoding.EncodeToString([]byte(username + ":" + password))
		Expect(os.WriteFile(file, fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, hostOf(server.RepositoryURL), login), 0o600)).To(Succeed())
		GinkgoT().Setenv("DOCKER_CONFIG", dir)
		GinkgoT().Setenv("HELM_REGISTRY_CONFIG", file)
		wanted.Source.Username, wanted.Source.Password = "", ""
		failToFetch("download")
	})

	It("does not pass its credentials on in a redirect", func() {
		var leaked atomic.Bool
		open := httputil.NewSingleHostReverseProxy(must(url.Parse(serve(charts.Options{}).RepositoryURL)))
		storage := listen(func(w http.ResponseWriter, r *http.Request) {
			leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
			open.ServeHTTP(w, r)
		})
		standBefore(func(w http.ResponseWriter, r *http.Request) {
			if _, given, _ := r.BasicAuth(); given != password {
				w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			http.Redirect(w, r, storage+r.URL.Path, http.StatusTemporaryRedirect)
		})
		converge(helm.Absent)
		Expect(leaked.Load()).To(BeFalse())
	})

	It("may not swap the archive", func() {
		open := httputil.NewSingleHostReverseProxy(must(url.Parse(serve(charts.Options{}).RepositoryURL)))
		archive := must(charts.Archive(wanted.Chart, charts.Version))
		digest := sha256Hex(archive)
		archive[4]++ // The gzip header's time, so that it is still a sound chart.
		standBefore(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, ".tgz") || strings.HasSuffix(r.URL.Path, digest) {
				_, _ = w.Write(archive)
				return
			}
			open.ServeHTTP(w, r)
		})
		failToFetch("digest")
	})

	It("is left at once when the call is cancelled", func() {
		waiting, cancel := context.WithCancel(ctx)
		left := make(chan struct{})
		standBefore(func(_ http.ResponseWriter, r *http.Request) {
			cancel()
			<-r.Context().Done()
			close(left)
		})
		Eventually(start(waiting)).Should(Receive(MatchError(context.Canceled)))
		Eventually(left).Should(BeClosed())
	})
},
	Entry("that is a chart repository", func(s *charts.Server) string { return s.RepositoryURL }),
	Entry("that is an OCI registry", func(s *charts.Server) string { return s.RegistryURL }),
)

var _ = Describe("A registry whose token service is elsewhere", func() {
	const token = "token-of-the-mirror"
	issue := func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprintf(w, `{"token": %q}`, token)
	}
	listenTLS := func(handler http.HandlerFunc) string {
		s := httptest.NewTLSServer(handler)
		DeferCleanup(s.Close)
		wanted.Source.CABundle = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
		return s.URL
	}
	// naming is a registry that takes only the tokens of a service.
	naming := func(service string) http.HandlerFunc {
		open := httputil.NewSingleHostReverseProxy(must(url.Parse(server.RepositoryURL)))
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+token {
				w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="charts"`, service))
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			open.ServeHTTP(w, r)
		}
	}
	use := func(registry string) {
		wanted.Source.Repository, wanted.Source.PlainHTTP = "oci://"+hostOf(registry)+"/charts", strings.HasPrefix(registry, "http:")
		wanted.Chart, wanted.Source.Username, wanted.Source.Password = charts.Adapter, username, password
	}

	It("has the credentials taken there", func() {
		use(listenTLS(naming(listenTLS(issue))))
		converge(helm.Absent)
	})

	It("has none taken there without TLS", func() {
		use(listen(naming(listen(issue))))
		failToFetch("401")
	})

	It("has none taken to where that service redirects", func() {
		further := listenTLS(issue)
		use(listenTLS(naming(listenTLS(http.RedirectHandler(further+"/token", http.StatusTemporaryRedirect).ServeHTTP))))
		failToFetch("401")
	})
})

var _ = Describe("A chart repository", func() {
	offer := func(index string) {
		wanted.Source.Repository = listen(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, index) })
	}
	entry := func(archive string) string {
		return fmt.Sprintf("entries:\n  gpu-operator:\n  - {version: v1.0.0, urls: [%q]}\n", archive)
	}

	It("may have a large index, a v before its versions, and its archives elsewhere", func() {
		offer(entry(server.RepositoryURL+"/gpu-operator-1.0.0.tgz") + "  other:\n" +
			strings.Repeat("  - {version: 1.0.0, description: "+strings.Repeat("x", 1000)+"}\n", 8000))
		converge(helm.Absent)
	})

	It("does not share its credentials with the host of its archives", func() {
		offer(entry(serve(charts.Options{Username: username, Password: password}).RepositoryURL + "/gpu-operator-1.0.0.tgz"))
		wanted.Source.Username, wanted.Source.Password = username, password
		failToFetch("401")
	})

	It("keeps the signature of an archive's address out of errors", func() {
		offer(entry(listen(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }) + "/chart.tgz?signature=" + password))
		failToFetch("chart.tgz")
	})

	DescribeTable("must deliver what was asked for",
		func(file, reason string) {
			offer(entry(server.RepositoryURL + "/" + file))
			failToFetch(reason)
		},
		Entry("not another chart", "prometheus-adapter-1.0.0.tgz", "holds the chart prometheus-adapter"),
		Entry("not another version", "gpu-operator-1.1.0.tgz", "holds version 1.1.0"),
		Entry("not another file", "index.yaml", "not a chart"),
	)

	It("must not be endless", func() {
		wanted.Source.Repository = listen(func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		})
		failToFetch("index.yaml is larger than")
	})

	It("must not have an index whose aliases expand too far", func() {
		offer(nestedAliases)
		failToFetch("index.yaml: its YAML aliases expand")
	})

	It("must not be a web page", func() {
		offer("<html>Sign in</html>")
		failToFetch("not the index")
	})
})

var _ = DescribeTable("A bad setting is explained",
	func(spoil func(*helm.Source), reason string) {
		spoil(&wanted.Source)
		failToFetch(reason)
		Expect(server.Requests()).To(BeZero())
	},
	Entry("an address", func(s *helm.Source) { s.Repository = username + ":" + password + "@charts" }, "must be an http"),
	Entry("a proxy", func(s *helm.Source) { s.ProxyURL = "http://" + username + ":" + password + "@%" }, "the proxy must be"),
	Entry("a CA", func(s *helm.Source) { s.CABundle = "nonsense" }, "no PEM certificate"),
	Entry("no version", func(s *helm.Source) { s.Version = "" }, "needs a version"),
	Entry("a missing archive", func(s *helm.Source) { s.Archive = filepath.Join(GinkgoT().TempDir(), "gone.tgz") }, "gone.tgz"),
)
