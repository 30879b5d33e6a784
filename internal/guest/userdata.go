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
	maxUnpackedBytes = 16 << 20
	// maxHeaderBytes keeps the search for MIME headers from running through a large file.
	maxHeaderBytes = 64 << 10
)

// format is the kind of user data, or of one part of it.
type format int

const (
	unknownFormat format = iota
	emptyFormat
	brokenGzip
	// singlePart is a script, cloud-config or anything else that cloud-init knows by its first line.
	singlePart
	mimeMessage
	ignition
)

var (
	knownFirstLine = regexp.MustCompile(`(?i)^\s*(#!|#cloud-config|#cloud-boothook|#include|#part-handler|## template: ?jinja)`)
	jinjaLine      = regexp.MustCompile(`(?i)^\s*## template: ?jinja[ \t\r]*\n`)
	// mimeHeaders matches headers that include MIME-Version before the first empty line.
	mimeHeaders = regexp.MustCompile(`(?i)^(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)*mime-version:`)

	gzipMagic = []byte{0x1f, 0x8b}
)

// formatOf expects data that has been unpacked. Data that still begins as gzip does could therefore not be unpacked.
func formatOf(data []byte) format {
	var document struct {
		Ignition json.RawMessage `json:"ignition"`
	}
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return emptyFormat
	case bytes.HasPrefix(data, gzipMagic):
		return brokenGzip
	case knownFirstLine.Match(data):
		return singlePart
	case mimeHeaders.Match(data[:min(len(data), maxHeaderBytes)]):
		return mimeMessage
	case json.Unmarshal(data, &document) == nil && document.Ignition != nil:
		return ignition
	}
	return unknownFormat
}

// normalize unpacks user data, and removes what an editor adds and a guest cannot read. cloud-init does not
// recognise a first line behind a byte order mark, and the kernel runs no script whose first line is
// empty or ends in a carriage return.
func normalize(data []byte) []byte {
	data = gunzipIfCompressed(data)
	if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = text
	}
	trimmed := bytes.TrimLeft(data, " \t\r\n")
	switch formatOf(trimmed) {
	case singlePart:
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

// gunzipIfCompressed returns the content of gzip data. It returns any other data as it is, and also gzip that is broken or too large.
func gunzipIfCompressed(data []byte) []byte {
	if plain, complete := gunzip(data, maxUnpackedBytes); complete {
		return plain
	}
	return data
}

// gunzip unpacks data, and reports whether it was valid gzip and within the limit. It stops one byte past the
// limit, so that a caller who counts the bytes sees that the limit was exceeded.
func gunzip(data []byte, limit int) (plain []byte, complete bool) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, false
	}
	plain, err = io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	return plain, err == nil && len(plain) <= limit
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // This fails only for a level that does not exist.
	_, _ = writer.Write(data)                                       // A write to memory cannot fail.
	_ = writer.Close()
	return packed.Bytes()
}
