package charts

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	registryFolder = "charts"

	manifestType = "application/vnd.oci.image.manifest.v1+json"
	configType   = "application/vnd.cncf.helm.config.v1+json"
	archiveType  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

type object = map[string]any

type document struct {
	mediaType string
	body      []byte
}

func (d document) digest() string { return fmt.Sprintf("sha256:%x", sha256.Sum256(d.body)) }

func (d document) descriptor() object {
	return object{"mediaType": d.mediaType, "digest": d.digest(), "size": len(d.body)}
}

// documents holds all that a Server has, by path. To a reader, a registry is static files too.
type documents map[string]document

func publish() (documents, error) {
	d := documents{"/v2/": {"application/json", []byte("{}")}}
	entries := map[string][]object{}
	for _, name := range names {
		for _, version := range versions {
			body, err := Archive(name, version)
			if err != nil {
				return nil, err
			}
			archive := document{archiveType, body}
			entries[name] = append(entries[name], d.addToRepository(name, version, archive))
			if err := d.addToRegistry(name, version, archive); err != nil {
				return nil, err
			}
		}
	}
	index, err := yaml.Marshal(object{"apiVersion": "v1", "entries": entries})
	d["/index.yaml"] = document{"application/yaml", index}
	return d, err
}

// addToRepository returns the chart's entry for the index.
func (d documents) addToRepository(name, version string, archive document) object {
	file := name + "-" + version + ".tgz"
	d["/"+file] = archive
	return object{
		"apiVersion": "v2",
		"name":       name,
		"version":    version,
		"digest":     strings.TrimPrefix(archive.digest(), "sha256:"),
		"urls":       []string{file},
	}
}

func (d documents) addToRegistry(name, version string, archive document) error {
	config := document{configType, fmt.Appendf(nil, `{"apiVersion":"v2","name":%q,"version":%q}`, name, version)}
	body, err := json.Marshal(object{
		"schemaVersion": 2,
		"mediaType":     manifestType,
		"config":        config.descriptor(),
		"layers":        []object{archive.descriptor()},
	})
	manifest := document{manifestType, body}

	root := path.Join("/v2", registryFolder, name)
	d[root+"/manifests/"+version] = manifest
	d[root+"/manifests/"+manifest.digest()] = manifest
	d[root+"/blobs/"+config.digest()] = config
	d[root+"/blobs/"+archive.digest()] = archive
	return err
}
