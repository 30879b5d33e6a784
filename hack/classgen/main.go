// Command classgen writes the JSON Schema of a MachineClass, and the tables of keys in its reference
// page, from the types in pkg/api/v1alpha1. Run it with go generate ./pkg/api/...
//
// A field's JSON tag names its key, which is required unless the tag says omitempty. The field's
// comment describes the key. The constants of a string type are the choices for its value.
//
// A comment line of the form +NAME=VALUE says what Go cannot. The first two may also stand on a type:
//
//	+type=     how the page names the type, if not as the Go type suggests
//	+accepts=  the JSON types that the schema allows, with commas, if not those of the Go type
//	+default=  what holds without the key, if not "none"
//	+right=    the right in VCD that the key needs, as docs/rights.md names it
//	+see=      a Markdown link to more about the key
package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// These paths start at the root of the repository.
const (
	typesDir   = "pkg/api/v1alpha1"
	schemaFile = "kubernetes/machine-class.schema.json"
	pageFile   = "docs/reference/machine-class.md"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: classgen REPOSITORY")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "classgen:", err)
		os.Exit(1)
	}
}

func write(repository string) error {
	root, err := os.OpenRoot(repository)
	if err != nil {
		return err
	}
	defer root.Close()
	files, err := generate(root.FS())
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := root.WriteFile(filepath.FromSlash(file.path), file.content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

type generatedFile struct {
	path    string
	content []byte
}

func generate(repository fs.FS) ([]generatedFile, error) {
	spec, err := readProviderSpec(repository)
	if err != nil {
		return nil, fmt.Errorf("read the types in %s: %w", typesDir, err)
	}
	schema, err := renderSchema(spec)
	if err != nil {
		return nil, err
	}
	oldPage, err := fs.ReadFile(repository, pageFile)
	if err != nil {
		return nil, err
	}
	page, err := renderPage(string(oldPage), spec)
	if err != nil {
		return nil, err
	}
	return []generatedFile{{schemaFile, schema}, {pageFile, []byte(page)}}, nil
}
