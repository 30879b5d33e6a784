// Package kubernetes holds the sample manifests. They are embedded so that the sandbox runs from
// these very files, wherever its binary is started. The controller does not use this package.
package kubernetes

import "embed"

// Files is every manifest in this folder and in gpu/, by its path from here.
//
//go:embed *.yaml gpu/*.yaml cluster-entity-type.json
var Files embed.FS
