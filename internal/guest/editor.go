package guest

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"regexp"
	"strings"

	"github.com/vincent-petithory/dataurl"
)

// maxDepth limits how many layers of packing are opened, since a gzip file can be made to contain itself.
const maxDepth = 10

// Texts returns every text in the user data, unpacked: its parts, and the files that they carry encoded.
func Texts(userData []byte) (texts []string) {
	editor{change: func(text []byte) []byte {
		texts = append(texts, string(text))
		return text
	}}.edit(normalize(userData))
	return texts
}

// editor changes each text in user data, inside whatever gzip, MIME, base64 or
// data URL holds it. It packs again only what has changed, and in the same way,
// so all else reaches the guest byte for byte.
type editor struct {
	change func(text []byte) []byte
	// partsOnly makes the editor stop at the parts of a message, and not open the files that a part carries.
	partsOnly bool
	depth     int
	// unpacked counts the bytes that have come out of gzip, in all parts together. Past the limit nothing more is unpacked.
	unpacked *int
}

// unpacksTooFar reports whether the compressed parts and files of the user data together exceed the limit.
func unpacksTooFar(userData []byte) bool {
	unpacked := 0
	editor{change: func(text []byte) []byte { return text }, unpacked: &unpacked}.edit(userData)
	return unpacked > maxUnpackedBytes
}

// edit returns the data with each text in it changed.
func (e editor) edit(data []byte) []byte {
	if e.unpacked == nil {
		e.unpacked = new(int)
	}
	e.depth++ // e is a copy, so this counts only for the calls below.
	if e.depth > maxDepth || *e.unpacked > maxUnpackedBytes {
		return data
	}
	plain, wasGzip := gunzip(data, maxUnpackedBytes-*e.unpacked)
	*e.unpacked += len(plain)
	if wasGzip {
		return repack(data, plain, e.edit(plain), gzipped)
	}
	switch format := formatOf(data); {
	case format == mimeMessage:
		return e.editMessage(data)
	case e.partsOnly:
		return e.change(data)
	case format == ignition:
		return e.change(e.editDataURLs(data))
	default:
		return e.change(e.editEncodedFiles(data))
	}
}

// repack packs the edited content. If the edit has changed nothing, it returns the original instead.
func repack(original, content, edited []byte, pack func([]byte) []byte) []byte {
	if bytes.Equal(content, edited) {
		return original
	}
	return pack(edited)
}

// mboxLine may stand before the headers of a message that Python has printed.
var mboxLine = regexp.MustCompile(`^From .*\n`)

func (e editor) editMessage(data []byte) []byte {
	message, err := mail.ReadMessage(bytes.NewReader(mboxLine.ReplaceAll(data, nil)))
	if err != nil {
		return e.change(data)
	}
	body, _ := io.ReadAll(message.Body) // A read from memory cannot fail.
	headers := bytes.Clone(data[:len(data)-len(body)])
	return append(headers, e.editBody(textproto.MIMEHeader(message.Header), body)...)
}

func (e editor) editBody(header textproto.MIMEHeader, body []byte) []byte {
	mediaType, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if strings.HasPrefix(mediaType, "multipart/") {
		return e.editParts(body, parameters["boundary"])
	}
	switch strings.ToLower(header.Get("Content-Transfer-Encoding")) {
	case "base64":
		return e.editBase64(body, base64Lines)
	case "quoted-printable":
		content, err := io.ReadAll(quotedprintable.NewReader(bytes.NewReader(body)))
		if err != nil {
			return body
		}
		return repack(body, content, e.edit(content), quotedPrintable)
	}
	return e.edit(body)
}

// editParts replaces the body of each part where it stands. Writing the message anew would change the parts' headers.
func (e editor) editParts(body []byte, boundary string) (edited []byte) {
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for {
		part, err := parts.NextRawPart()
		if err != nil {
			return append(edited, body...)
		}
		// Like cloud-init, this takes a last part that lacks its closing boundary.
		content, _ := io.ReadAll(part)
		before, after, _ := bytes.Cut(body, content)
		edited, body = append(append(edited, before...), e.editBody(part.Header, content)...), after
	}
}

func (e editor) editBase64(encoded []byte, encode func([]byte) []byte) []byte {
	// In a YAML string between quotes, the line ends of base64 are written as a backslash and an n.
	content, err := base64.StdEncoding.AppendDecode(nil, bytes.Join(bytes.Fields(bytes.ReplaceAll(encoded, []byte(`\n`), nil)), nil))
	if err != nil {
		return encoded
	}
	return repack(encoded, content, e.edit(content), encode)
}

// encodedContent matches the key content of cloud-config, as under write_files, with a value in base64 on one
// line or on several. The text is searched instead of parsed, since a Jinja template need not be YAML yet.
var encodedContent = regexp.MustCompile(`(?m)(content["']?[ \t]*:[ \t]*(?:!!binary[ \t]*)?(?:[|>][-+]?)?(?:[ \t]+#.*)?\s*["']?)` +
	`((?:[A-Za-z0-9+/=]+(?:[ \t\r]*\n[ \t]*|\\n))*[A-Za-z0-9+/=]+)(["',}\\]|[ \t]+[#}]|[ \t\r]*$)`)

func (e editor) editEncodedFiles(text []byte) []byte {
	// The pattern is slow on a long text, and most texts have no such key.
	if !bytes.Contains(text, []byte("content")) {
		return text
	}
	return encodedContent.ReplaceAllFunc(text, func(match []byte) []byte {
		groups := encodedContent.FindSubmatch(match)
		key, value, end := groups[1], groups[2], groups[3]
		oneLine := func(content []byte) []byte { return base64.StdEncoding.AppendEncode(nil, content) }
		return bytes.Join([][]byte{key, e.editBase64(value, oneLine), end}, nil)
	})
}

// dataURLString matches a JSON string that holds a data URL, which is how Ignition carries a file or another config.
var dataURLString = regexp.MustCompile(`"data:(?:[^"\\]|\\.)*"`)

// editDataURLs edits the files that an Ignition config carries.
func (e editor) editDataURLs(config []byte) []byte {
	var hashReplacements []string
	config = dataURLString.ReplaceAllFunc(config, func(quoted []byte) []byte {
		var source string
		if json.Unmarshal(quoted, &source) != nil {
			return quoted
		}
		file, err := dataurl.DecodeString(source)
		if err != nil {
			return quoted
		}
		return repack(quoted, file.Data, e.edit(file.Data), func(edited []byte) []byte {
			// Ignition stops the boot if a file does not match the hash in the config, so that hash must be
			// replaced too. It is the hash of the content after gzip has been unpacked.
			before, after := gunzipIfCompressed(file.Data), gunzipIfCompressed(edited)
			hashReplacements = append(hashReplacements,
				fmt.Sprintf("sha512-%x", sha512.Sum512(before)), fmt.Sprintf("sha512-%x", sha512.Sum512(after)),
				fmt.Sprintf("sha256-%x", sha256.Sum256(before)), fmt.Sprintf("sha256-%x", sha256.Sum256(after)))
			return fmt.Appendf(nil, "%q", dataURL(edited))
		})
	})
	return []byte(strings.NewReplacer(hashReplacements...).Replace(string(config)))
}

func dataURL(content []byte) string {
	return "data:;base64," + base64.StdEncoding.EncodeToString(content)
}

func quotedPrintable(content []byte) []byte {
	var encoded bytes.Buffer
	writer := quotedprintable.NewWriter(&encoded)
	// In text mode every line would come to end in a carriage return, which breaks a script.
	writer.Binary = true
	_, _ = writer.Write(content) // A write to memory cannot fail.
	_ = writer.Close()
	return encoded.Bytes()
}
