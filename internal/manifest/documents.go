package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
)

// document is one YAML document or JSON value of a file.
type document struct {
	text []byte
	// line is the line of the file at which text begins.
	line   int
	isJSON bool
}

var newline = []byte("\n")

// splitDocuments cuts a file into documents where kubectl would. kubectl's own reader cannot be used, since it loses the line numbers.
func splitDocuments(file []byte) (documents []document, err error) {
	start, startLine, offset, number := 0, 1, 0, 0
	for line := range bytes.Lines(file) {
		number++
		if bytes.Contains(line, []byte("\r---")) {
			// YAML ends the document here, but kubectl does not split here, so the rest would be dropped without a word.
			return nil, fmt.Errorf("line %d: the lines end in CR alone, so kubectl reads only the first document; save the file with LF or CRLF line ends", number)
		}
		if rest, isSeparator := bytes.CutPrefix(line, []byte("---")); isSeparator {
			if rest = bytes.TrimSpace(rest); len(rest) > 0 && rest[0] != '#' {
				return nil, fmt.Errorf("line %d: only a comment may follow ---, which ends a document; indent the line if it is part of a value", number)
			}
			documents = appendDocuments(documents, file[start:offset], startLine)
			start, startLine = offset+len(line), number+1
		}
		offset += len(line)
	}
	return appendDocuments(documents, file[start:], startLine), nil
}

// appendDocuments adds the documents in the text between two separators. JSON objects may follow each
// other there without a separator. Whatever follows the last of them is one YAML document.
func appendDocuments(documents []document, text []byte, line int) []document {
	for bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		if decoder.Decode(new(json.RawMessage)) != nil {
			break
		}
		object := text[:decoder.InputOffset()]
		documents = append(documents, document{text: object, line: line, isJSON: true})
		text, line = text[len(object):], line+bytes.Count(object, newline)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return documents
	}
	return append(documents, document{text: text, line: line})
}

func (d document) toJSON(aliases *safeyaml.Budget) (json.RawMessage, error) {
	if d.isJSON {
		return bytes.TrimSpace(d.text), nil
	}
	converted, err := aliases.ToJSON(d.text)
	if syntax, ok := errors.AsType[*safeyaml.SyntaxError](err); ok && syntax.Line > 0 {
		return nil, fmt.Errorf("line %d is not valid YAML or JSON: %s", d.line+syntax.Line-1, syntax.Cause)
	} else if err != nil {
		return nil, fmt.Errorf("the document that begins at line %d cannot be read: %w", d.line, err)
	}
	return converted, nil
}

// maxBytes is the size limit of one file. It is ten times a dump of a namespace with a thousand Machines.
const maxBytes = 64 << 20

// readWithinLimit reads up to maxBytes. It collects chunks instead of growing one buffer, so that
// input that is too large takes no more memory than the limit.
func readWithinLimit(r io.Reader) ([]byte, error) {
	const chunkBytes = 64 << 10
	var chunks [][]byte
	for total := 0; total <= maxBytes; {
		chunk := make([]byte, chunkBytes)
		n, err := io.ReadFull(r, chunk)
		chunks, total = append(chunks, chunk[:n]), total+n
		atEnd := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if atEnd && total <= maxBytes {
			return bytes.Join(chunks, nil), nil
		}
		if err != nil && !atEnd {
			return nil, err
		}
	}
	return nil, fmt.Errorf("it is larger than the limit of %d MiB; split it into several files", maxBytes>>20)
}
