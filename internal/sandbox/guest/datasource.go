package guest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcdsim"
)

// datasource is what a guest finds in its ExtraConfig or, failing that, in its OVF properties.
type datasource struct {
	metadata
	values      map[string]string
	userDataKey string
}

func datasourceOf(vm vcdsim.VM) (source datasource, err error) {
	if vm.ExtraConfig[metadataKey] == "" && vm.Properties["user-data"]+vm.Properties[ignitionKey] != "" {
		source, err = ovfDatasource(vm.Properties)
	} else if source, err = guestinfoDatasource(vm.ExtraConfig); err != nil {
		err = fmt.Errorf("%s: %w", metadataKey, err)
	}
	if source.values[ignitionKey] != "" {
		source.userDataKey = ignitionKey
	}
	return source, err
}

func guestinfoDatasource(keys map[string]string) (datasource, error) {
	source := datasource{values: keys, userDataKey: userDataKey}
	document, err := decoded(keys, metadataKey)
	if err == nil {
		err = yaml.Unmarshal(document, &source.metadata)
	}
	if err == nil && source.InstanceID == "" {
		err = errors.New("it has no instance-id")
	}
	return source, err
}

func ovfDatasource(properties map[string]string) (datasource, error) {
	source := datasource{values: maps.Clone(properties), userDataKey: "user-data"}
	source.values["user-data.encoding"] = "base64"
	network, err := base64.StdEncoding.DecodeString(properties["network-config"])
	if err = cmp.Or(err, yaml.Unmarshal(network, &source.metadata)); err != nil {
		return source, fmt.Errorf("network-config: %w", err)
	}
	source.InstanceID, source.Hostname = properties["instance-id"], properties["hostname"]
	return source, nil
}

func decoded(values map[string]string, key string) ([]byte, error) {
	if values[key] == "" {
		return nil, errors.New("it is not set")
	}
	switch encoding := values[key+".encoding"]; encoding {
	case "":
		return []byte(values[key]), nil
	case "base64", "b64":
		return base64.StdEncoding.DecodeString(values[key])
	case "gzip+base64", "gz+b64":
		return gunzip(base64.NewDecoder(base64.StdEncoding, strings.NewReader(values[key])))
	default:
		return nil, fmt.Errorf("unknown encoding %q", encoding)
	}
}

func gunzip(packed io.Reader) ([]byte, error) {
	reader, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// parts returns what the guest would run.
func (s datasource) parts() ([][]byte, error) {
	data, err := decoded(s.values, s.userDataKey)
	if err != nil {
		return nil, err
	}
	if s.userDataKey == ignitionKey {
		return [][]byte{data}, json.Unmarshal(data, &struct{}{})
	}
	if plain, err := gunzip(bytes.NewReader(data)); err == nil {
		data = plain
	}
	if message, err := mail.ReadMessage(bytes.NewReader(data)); err == nil && message.Header.Get("MIME-Version") != "" {
		return mimeParts(textproto.MIMEHeader(message.Header), message.Body)
	}
	return mimeParts(nil, bytes.NewReader(data))
}

func mimeParts(header textproto.MIMEHeader, body io.Reader) (parts [][]byte, _ error) {
	_, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if params["boundary"] == "" {
		if header.Get("Content-Transfer-Encoding") == "base64" {
			body = base64.NewDecoder(base64.StdEncoding, body)
		}
		content, err := io.ReadAll(body)
		return [][]byte{content}, cmp.Or(err, runnable(content))
	}
	for reader := multipart.NewReader(body, params["boundary"]); ; {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return parts, nil
		} else if err != nil {
			return nil, err
		}
		nested, err := mimeParts(part.Header, part)
		if err != nil {
			return nil, err
		}
		parts = append(parts, nested...)
	}
}

func runnable(part []byte) error {
	switch {
	case bytes.HasPrefix(part, []byte("#!")):
	case !bytes.HasPrefix(part, []byte("#cloud-config")):
		return errors.New("it begins with neither #! nor #cloud-config")
	default:
		if err := yaml.Unmarshal(part, &struct{}{}); err != nil {
			return fmt.Errorf("the cloud-config is broken: %w", err)
		}
	}
	return nil
}
