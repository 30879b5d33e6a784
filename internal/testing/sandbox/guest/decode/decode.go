// Package decode undoes the encodings in which data reaches a guest.
package decode

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
)

// Base64 decodes text that may be broken into lines.
func Base64(text string) (string, error) {
	plain, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	return string(plain), err
}

// Gzip unpacks data.
func Gzip(packed string) (string, error) {
	reader, err := gzip.NewReader(strings.NewReader(packed))
	if err != nil {
		return "", err
	}
	plain, err := io.ReadAll(reader)
	return string(plain), err
}

// Named decodes data by the name of its encoding. cloud-init and Ignition share these names.
func Named(encoding, data string) (string, error) {
	switch encoding {
	case "":
		return data, nil
	case "b64", "base64":
		return Base64(data)
	case "gz", "gzip":
		return Gzip(data)
	case "gz+b64", "gz+base64", "gzip+b64", "gzip+base64":
		packed, err := Base64(data)
		if err != nil {
			return "", err
		}
		return Gzip(packed)
	default:
		return "", fmt.Errorf("unknown encoding %q", encoding)
	}
}
