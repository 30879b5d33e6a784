package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Report is a command's result. It is marshalled as it is for -o json.
type Report interface {
	WriteTable(io.Writer)
	Failed() bool
}

func write(result Report, format string, out io.Writer) error {
	if format == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	result.WriteTable(table)
	return table.Flush()
}

// WriteRow writes one line of a table, with a dash for an empty cell. It drops control characters, with
// which text from VCD or a cluster could break the table or the terminal.
func WriteRow(table io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(strings.Join(strings.FieldsFunc(cell, func(r rune) bool { return !unicode.IsGraphic(r) }), " "), "-")
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}
