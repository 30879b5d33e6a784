// Package charts has small stand-ins for the three charts of a GPU pool, and serves them on loopback.
//
// They read the same values as the makers' charts, so that a journey can check the wiring on the
// objects. With the value "hold: true" each has a hook Job that keeps Helm in mid-install.
package charts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// The charts, under the names of those that they stand in for.
const (
	Stack    = "kube-prometheus-stack"
	Adapter  = "prometheus-adapter"
	Operator = "gpu-operator"
)

const (
	// Version is the first version of every chart.
	Version = "1.0.0"
	// NextVersion of the stack and of the operator is refused by the CRDs of Version.
	NextVersion = "1.1.0"
)

var (
	names    = []string{Stack, Adapter, Operator}
	versions = []string{Version, NextVersion}
)

// A chart is files/common, overlaid with each of its versions up to the wanted one.
//
//go:embed files
var files embed.FS

// Archive returns a chart as a .tgz, with the same bytes every time.
func Archive(name, version string) ([]byte, error) {
	if !slices.Contains(names, name) || !slices.Contains(versions, version) {
		return nil, fmt.Errorf("there is no stand-in for chart %s %s", name, version)
	}
	content := map[string][]byte{}
	for _, layer := range []string{"common", path.Join(name, Version), path.Join(name, version)} {
		if err := overlay(content, path.Join("files", layer)); err != nil {
			return nil, err
		}
	}
	return pack(name, content)
}

func overlay(content map[string][]byte, dir string) error {
	return fs.WalkDir(files, dir, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content[strings.TrimPrefix(file, dir+"/")], err = files.ReadFile(file)
		}
		return err
	})
}

func pack(dir string, content map[string][]byte) ([]byte, error) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	tarred := tar.NewWriter(zipped)
	for _, file := range slices.Sorted(maps.Keys(content)) {
		header := &tar.Header{Name: path.Join(dir, file), Mode: 0o644, Size: int64(len(content[file]))}
		if err := tarred.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := tarred.Write(content[file]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(tarred.Close(), zipped.Close())
	return archive.Bytes(), err
}
