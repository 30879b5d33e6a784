package programs

import (
	"context"
	"io"
)

const (
	gardenerAPIServerPackage = "github.com/gardener/gardener/cmd/gardener-apiserver"
	extensionPackage         = module + "/cmd/gardener-extension"
)

// Extension returns the path of our Gardener extension, found as [Controller] is.
func Extension(ctx context.Context, progress io.Writer) (string, error) {
	return findOrBuild(ctx, extensionPackage, progress)
}

// Gardener holds the paths of what only a garden needs.
type Gardener struct {
	// APIServer and ResourceManager are Gardener's own, at the version in go.mod.
	APIServer, ResourceManager string
	// Extension is ours, and Gardenlet is the stand-in.
	Extension, Gardenlet string
	// CRDs is a folder with those of a seed.
	CRDs string
}

// FindGardener finds each program as [Controller] is found.
func FindGardener(ctx context.Context, progress io.Writer) (g Gardener, err error) {
	for pkg, program := range map[string]*string{
		gardenerAPIServerPackage: &g.APIServer, "github.com/gardener/gardener/cmd/gardener-resource-manager": &g.ResourceManager,
		extensionPackage: &g.Extension, module + "/cmd/sandbox-gardenlet": &g.Gardenlet,
	} {
		if *program, err = findOrBuild(ctx, pkg, progress); err != nil {
			return g, err
		}
	}
	g.CRDs, err = SeedCRDs(ctx)
	return g, err
}
