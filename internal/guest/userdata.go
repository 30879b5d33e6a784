package guest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxInflatedBytes = 16 << 20
	// maxHeaderBytes keeps the search for MIME headers from running through a large file.
	maxHeaderBytes = 64 << 10
)

type format int

const (
	unknown format = iota
	empty
	brokenGzip
	// onePart is a script, cloud-config or anything else that cloud-init knows by its first line.
	onePart
	mimeMessage
	ignition
)

var (
	firstLines = regexp.MustCompile(`(?i)^\s*(#!|#cloud-config|#cloud-boothook|#include|#part-handler|## template: ?jinja)`)
	jinjaLine  = regexp.MustCompile(`(?i)^\s*## template: ?jinja[ \t\r]*\n`)
	// mimeHeaders must reach the version before an empty line does.
	mimeHeaders = regexp.MustCompile(`(?i)^(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)*mime-version:`)

	gzipMagic = []byte{0x1f, 0x8b}
)

// formatOf takes data that is not compressed.
func formatOf(data []byte) format {
	var document struct {
		Ignition json.RawMessage `json:"ignition"`
	}
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return empty
	case bytes.HasPrefix(data, gzipMagic):
		return brokenGzip
	case firstLines.Match(data):
		return onePart
	case mimeHeaders.Match(data[:min(len(data), maxHeaderBytes)]):
		return mimeMessage
	case json.Unmarshal(data, &document) == nil && document.Ignition != nil:
		return ignition
	}
	return unknown
}

// tidied unpacks user data, and takes away what an editor adds and a guest stumbles over.
// cloud-init does not recognise a first line behind a byte order mark, and the
// kernel runs no script whose first line is empty or ends in a carriage return.
func tidied(data []byte) []byte {
	data, _ = inflated(data)
	if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = text
	}
	trimmed := bytes.TrimLeft(data, " \t\r\n")
	switch formatOf(trimmed) {
	case onePart:
		if firstLine, _, _ := bytes.Cut(trimmed, []byte("\n")); bytes.HasSuffix(firstLine, []byte("\r")) {
			return bytes.ReplaceAll(trimmed, []byte("\r\n"), []byte("\n"))
		}
		return trimmed
	case mimeMessage:
		return trimmed
	default:
		return data
	}
}

// inflated returns data without its gzip compression, and whether it had one.
func inflated(data []byte) ([]byte, bool) {
	plain, complete := gunzip(data, maxInflatedBytes)
	if !complete {
		return data, false
	}
	return plain, true
}

// gunzip returns what it could unpack, which is one byte more than the limit if there is more, and whether that is all.
func gunzip(data []byte, limit int) (plain []byte, complete bool) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, false
	}
	plain, err = io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	return plain, err == nil && len(plain) <= limit
}

func deflated(data []byte) []byte {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	_, _ = writer.Write(data)                                       // a buffer cannot fail
	_ = writer.Close()
	return packed.Bytes()
}
