// Package clustertest gives a Ginkgo suite one API server, for specs that need no whole sandbox.
package clustertest

import (
	"context"
	"path/filepath"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/child"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/programs"
)

// Start returns an API server that runs until the calling Ginkgo node is cleaned up.
func Start(ctx context.Context) *cluster.APIServer {
	ginkgo.GinkgoHelper()
	dir := ginkgo.GinkgoT().TempDir()
	log := func(name string) child.LogFile { return child.LogFile(filepath.Join(dir, name+".log")) }
	found, err := programs.FindKubernetes(ctx, ginkgo.GinkgoWriter)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())

	etcd, err := cluster.StartEtcd(ctx, found.Etcd(), filepath.Join(dir, "etcd"), log("etcd"))
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	ginkgo.DeferCleanup(etcd.Stop)

	server, err := cluster.StartAPIServer(ctx, cluster.Options{Name: "shoot", Program: found.APIServer(), Etcd: etcd, Dir: dir, Log: log("apiserver")})
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	ginkgo.DeferCleanup(server.Stop)
	return server
}
