package guest

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"strings"
)

// File is one that is written in the guest. Its path has no character that a shell treats specially.
type File struct {
	Path    string
	Mode    fs.FileMode
	Content string
}

// scriptHead begins a shell script that writes files.
const scriptHead = `#!/bin/sh
put() {
  mkdir -p "${2%/*}" && (umask 077 && echo "$3" | base64 -d >"$2") && chmod "$1" "$2"
}
`

// putLines carries the files in base64, so nothing in them is ever read as shell.
func putLines(indent string, files []File) string {
	var lines strings.Builder
	for _, file := range files {
		fmt.Fprintf(&lines, "%sput %o %s %s\n", indent, uint32(file.Mode), file.Path, base64.StdEncoding.EncodeToString([]byte(file.Content)))
	}
	return lines.String()
}

var escapeInQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$", `\$`)

// Variable returns a line that both a shell and systemd's EnvironmentFile read as setting the variable to the value.
func Variable(name, value string) string {
	return fmt.Sprintf("%s=\"%s\"\n", name, escapeInQuotes.Replace(value))
}
