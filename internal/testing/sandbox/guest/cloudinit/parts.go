package cloudinit

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/textproto"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/guest/decode"
)

// The types of parts.
const (
	plainText     = "text/plain"
	script        = "text/x-shellscript"
	perBootScript = "text/x-shellscript-per-boot"
	cloudConfig   = "text/cloud-config"
	archive       = "text/cloud-config-archive"
	bootHook      = "text/cloud-boothook"
	jinja         = "text/jinja2"
	include       = "text/x-include-url"
)

// versionWindow is how far into the user data cloud-init looks for a MIME-Version header.
const versionWindow = 4096

// part is one script, cloud-config or the like.
type part struct {
	contentType string
	filename    string
	// mergeType says how a cloud-config is merged with those before it.
	mergeType string
	content   string
}

// typeByFirstLine returns the type that the content's first line stands for, or else the fallback.
func typeByFirstLine(content, fallback string) string {
	start := strings.ToLower(strings.TrimSpace(content))
	// A longer prefix comes before a shorter one with the same start.
	for _, known := range []struct{ prefix, contentType string }{
		{"#cloud-config-archive", archive},
		{"#cloud-config-jsonp", "text/cloud-config-jsonp"},
		{"#cloud-config", cloudConfig},
		{"#cloud-boothook", bootHook},
		{"#part-handler", "text/part-handler"},
		{"## template: jinja", jinja},
		{"#include", include},
		{"#!", script},
	} {
		if strings.HasPrefix(start, known.prefix) {
			return known.contentType
		}
	}
	return fallback
}

// split returns the parts of the user data, in order. After an error, cloud-init runs none of them.
func split(userData string) ([]part, error) {
	if plain, err := decode.Gzip(userData); err == nil {
		userData = plain
	}
	parts, err := splitMessage(userData)
	for i := range parts {
		parts[i].filename = cmp.Or(parts[i].filename, fmt.Sprintf("part-%03d", i+1))
	}
	return parts, err
}

func splitMessage(userData string) ([]part, error) {
	if !strings.Contains(strings.ToLower(userData[:min(len(userData), versionWindow)]), "mime-version:") {
		return expand(part{contentType: plainText, content: userData})
	}
	// Python writes a mailbox's "From" line before a message, and skips it when it reads one.
	if strings.HasPrefix(userData, "From ") {
		_, userData, _ = strings.Cut(userData, "\n")
	}
	body := bufio.NewReader(strings.NewReader(userData))
	header, err := textproto.NewReader(body).ReadMIMEHeader()
	if err != nil {
		return splitEntity(nil, strings.NewReader(userData))
	}
	return splitEntity(header, body)
}

func splitEntity(header textproto.MIMEHeader, body io.Reader) ([]part, error) {
	contentType, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if !strings.HasPrefix(contentType, "multipart/") {
		p, err := readPart(cmp.Or(contentType, plainText), header, body)
		if err != nil {
			return nil, err
		}
		return expand(p)
	}

	var parts []part
	reader := multipart.NewReader(body, parameters["boundary"])
	for {
		entity, err := reader.NextRawPart()
		if errors.Is(err, io.EOF) {
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		nested, err := splitEntity(entity.Header, entity)
		if err != nil {
			return nil, err
		}
		parts = append(parts, nested...)
	}
}

func readPart(contentType string, header textproto.MIMEHeader, body io.Reader) (part, error) {
	_, disposition, _ := mime.ParseMediaType(header.Get("Content-Disposition"))
	p := part{contentType: contentType, filename: disposition["filename"], mergeType: cmp.Or(header.Get("Merge-Type"), header.Get("X-Merge-Type"))}

	encoding := strings.ToLower(header.Get("Content-Transfer-Encoding"))
	if encoding == "quoted-printable" {
		body = quotedprintable.NewReader(body)
	}
	content, err := io.ReadAll(body)
	if err != nil {
		return part{}, err
	}
	switch encoding {
	case "base64":
		p.content, err = decode.Base64(string(content))
	case "quoted-printable":
		p.content = string(content)
	default:
		p.content = garble(string(content))
	}
	return p, err
}

// garble does what Python's email package does to text that is not ASCII and has no transfer encoding.
func garble(text string) string {
	var garbled []byte
	for _, r := range text {
		switch {
		case r <= 0xff:
			garbled = append(garbled, byte(r&0xff))
		case r <= 0xffff:
			garbled = fmt.Appendf(garbled, `\u%04x`, r)
		default:
			garbled = fmt.Appendf(garbled, `\U%08x`, r)
		}
	}
	return string(garbled)
}

var gzipTypes = []string{
	"application/gzip", "application/gzip-compressed", "application/gzipped", "application/x-compress",
	"application/x-compressed", "application/x-gunzip", "application/x-gzip", "application/x-gzip-compressed",
}

// expand unpacks a part, settles its type, and replaces an archive with its entries.
func expand(p part) ([]part, error) {
	if slices.Contains(gzipTypes, p.contentType) {
		plain, err := decode.Gzip(p.content)
		if err != nil {
			return nil, fmt.Errorf("a part of type %s: %w", p.contentType, err)
		}
		// The unpacked part keeps its file name, but no other header.
		p = part{contentType: plainText, filename: p.filename, content: garble(plain)}
	}
	if p.contentType == plainText || p.contentType == "text/x-not-multipart" || p.contentType == script {
		p.contentType = typeByFirstLine(p.content, p.contentType)
	}
	switch p.contentType {
	case include:
		return nil, errors.New("it includes a URL, which a simulated guest cannot fetch")
	case archive:
		return archiveEntries(p.content), nil
	}
	return []part{p}, nil
}

// archiveEntry is a mapping, or only the content.
type archiveEntry struct {
	Type      string `yaml:"type"`
	Filename  string `yaml:"filename"`
	MergeType string `yaml:"Merge-Type"`
	Content   string `yaml:"content"`
}

func (e *archiveEntry) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&e.Content) == nil {
		return nil
	}
	type mapping archiveEntry
	return unmarshal((*mapping)(e))
}

// archiveEntries does not expand the entries: cloud-init takes a stated type as it is, and unpacks nothing.
func archiveEntries(content string) []part {
	var entries []archiveEntry
	if yaml.Unmarshal([]byte(content), &entries) != nil {
		// The other parts still run. This one is reported like any part that has no handler.
		return []part{{contentType: archive, content: content}}
	}
	var parts []part
	for _, e := range entries {
		contentType := cmp.Or(e.Type, typeByFirstLine(e.Content, cloudConfig))
		parts = append(parts, part{contentType: contentType, filename: e.Filename, mergeType: e.MergeType, content: e.Content})
	}
	return parts
}
